import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Assembler } from '../cache/assembler.js';
import { Codecs } from '../cache/codec.js';
import { ContextReads, watchContextReads } from '../context/context-reads.js';
import { input } from '../dependencies/obstacles.js';
import { Warnings } from '../dependencies/warnings.js';
import { Feed } from '../freshness/feed.js';
import { Switches } from '../freshness/switches.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Database } from '../postgres/database.js';
import { currentLoad } from '../postgres/load-context.js';
import { BYPASS } from '../queries/bypasses.js';
import { CachedQueries } from '../queries/cached-queries.js';
import { QueryEntries } from '../queries/query-entries.js';
import { QueryScope } from '../queries/query-scope.js';
import { RecipeStores } from '../queries/recipes.js';
import { Savings } from '../queries/savings.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { type MethodDeclaration, declarationsOf, type Handler } from './cached-method.js';
import { defineMethod, type MethodDefinition } from './definition.js';
import { type Call, KeptResults } from './kept-results.js';
import { MethodRunner } from './method-runner.js';
import { MemoryResults, SharedResults } from './result-stores.js';

const PER_REQUEST = input(
  'its provider has an instance for each request, whose fields may differ. Give it a `key`.',
);

/** Finds the cached methods of the application's providers and controllers, and stands in for each. */
@Injectable()
export class MethodCaches {
  /** By the instance that each serves, or by the prototype of a provider that has many. */
  private readonly found: { owner: object; declaration: MethodDeclaration; handler: Handler }[] = [];

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly registry: CacheRegistry,
    private readonly assembler: Assembler,
    private readonly codecs: Codecs,
    private readonly queries: CachedQueries,
    private readonly entries: QueryEntries,
    private readonly stores: RecipeStores,
    private readonly savings: Savings,
    private readonly warnings: Warnings,
    private readonly switches: Switches,
    private readonly database: Database,
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  discover(): void {
    for (const [owner, isSingleton] of this.owners()) {
      const names = new Set<string>();
      for (const declaration of declarationsOf(owner)) {
        // An override and the method that it overrides may both be cached.
        const { prototype, property, options } = declaration;
        const classes = names.has(property) ? [owner, prototype] : [owner];
        names.add(property);
        const name = [...classes.map((one) => one.constructor.name), property].join('.');
        const definition = defineMethod(name, options, this.settings.caches);
        const handler = this.handlerFor(definition, declaration, isSingleton ? owner : undefined);
        this.found.push({ owner, declaration, handler });
      }
    }
    if (this.found.length > 0 || this.settings.queries) this.queries.assemble();
  }

  /** Until the feed runs, and after it has stopped, the methods are plain ones. */
  start(): void {
    for (const { owner, declaration, handler } of this.found) declaration.handlers.set(owner, handler);
  }

  stop(): void {
    for (const { owner, declaration, handler } of this.found)
      if (declaration.handlers.get(owner) === handler) declaration.handlers.delete(owner);
  }

  /** With each, whether it is its provider's one instance. */
  private owners(): Map<object, boolean> {
    const owners = new Map<object, boolean>();
    for (const wrapper of [...this.discovery.getProviders(), ...this.discovery.getControllers()]) {
      const isSingleton = wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
      const owner: unknown = isSingleton ? wrapper.instance : wrapper.metatype?.prototype;
      if (declarationsOf(owner).length > 0) owners.set(owner as object, isSingleton);
    }
    return owners;
  }

  private handlerFor(
    definition: MethodDefinition,
    declaration: MethodDeclaration,
    singleton: object | undefined,
  ): Handler {
    const { entries, warnings, feed, settings, clock } = this;
    const { original, options } = declaration;
    const usage = this.savings.ofMethod(definition.name);
    const maxStaleness =
      definition.policy === 'ttl' ? undefined : (definition.maxStaleness ?? settings.maxStaleness);
    const runner = new MethodRunner({ definition, maxStaleness, usage, warnings, clock });
    const context = definition.ignoreContext ? undefined : new ContextReads();
    const callAgain = singleton && ((args: unknown[]) => original.apply(singleton, args as never[]));
    const store = this.storeFor(definition, String(original), context, callAgain);
    // TypeORM's schema is a part of the deployment's scope.
    const namesTables = !this.database.dataSource;
    const results = new KeptResults({
      definition,
      path: store.path,
      store,
      runner,
      context,
      namesTables,
      usage,
      entries,
      feed,
      clock,
    });
    const keeps = definition.keepsResults && (definition.policy === 'ttl' || !settings.queries?.isObserving);
    if (keeps) watchContextReads();

    const key = options.key as ((...args: unknown[]) => unknown) | undefined;
    const cacheSwitch = this.switches.of(definition.name);
    return (instance, args) => {
      const run = () => original.apply(instance, args as never[]);
      // A loader's statements are its own, and are watched with the rest of its load.
      if (definition.policy === 'event' && currentLoad()) return run();
      if (cacheSwitch.isOff || QueryScope.current?.isUncached)
        return runner.runLazily(run, BYPASS.switchedOff);
      if (!keeps) return runner.runLazily(run);
      if (!singleton && !key) return runner.run(run, PER_REQUEST);
      const call: Call = { args, run, keyParts: () => (key ? [key.apply(instance, args)].flat() : args) };
      return results.answer(call);
    };
  }

  private storeFor(
    definition: MethodDefinition,
    code: string,
    context: ContextReads | undefined,
    callAgain: ((args: unknown[]) => unknown) | undefined,
  ): MemoryResults {
    const { stores } = this;
    const store =
      definition.policy === 'ttl'
        ? new SharedResults(definition, {
            codec: this.codecs.for(definition.classes),
            stores,
            context,
            callAgain,
          })
        : new MemoryResults(definition);
    store.path = this.assembler.assemble(definition, store, {
      keys: store,
      codec: store.codec,
      code,
      sealing: stores.secrets,
    });
    this.registry.add(store.path);
    if (store instanceof SharedResults && store.recipes) this.queries.keepRecipes(store.path, store.recipes);
    return store;
  }
}
