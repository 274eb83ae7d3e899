import { Injectable, type Type } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Assembler } from '../cache/assembler.js';
import { Codecs } from '../cache/codec.js';
import { SetupError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Settings } from '../settings.js';
import { Database } from '../postgres/database.js';
import { ArgumentKeys } from './argument-keys.js';
import { type Declaration, declarationsOf } from './cached-method.js';
import { ContextReads } from '../context/context-reads.js';
import { defineMethod } from './definition.js';
import { MethodCache } from './method-cache.js';
import { MethodCodec } from './method-codec.js';
import { MethodLoader } from './method-loader.js';
import { watchOtherConnections } from '../context/other-connections.js';
import { OwnWrites } from './own-writes.js';
import { SqlInspector } from '../dependencies/sql-inspector.js';

/** Finds the cached methods of the application's providers and controllers, and gives each a cache. */
@Injectable()
export class MethodCaches {
  private readonly found: { instance: object; declaration: Declaration; cache: MethodCache }[] = [];

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly registry: CacheRegistry,
    private readonly assembler: Assembler,
    private readonly codecs: Codecs,
    private readonly inspector: SqlInspector,
    private readonly ownWrites: OwnWrites,
    private readonly database: Database,
    private readonly feed: Feed,
    private readonly settings: Settings,
  ) {}

  discover(): void {
    for (const instance of this.instances()) {
      const names = new Set<string>();
      for (const declaration of declarationsOf(instance)) {
        // An override and the method that it overrides may both be cached.
        const { prototype, property } = declaration;
        const owners = names.has(property) ? [instance, prototype] : [instance];
        names.add(property);
        const name = [...owners.map((owner) => owner.constructor.name), property].join('.');
        this.found.push({ instance, declaration, cache: this.build(instance, declaration, name) });
      }
    }
  }

  /** Until the feed runs, and after it has stopped, the methods are plain ones. */
  async start(): Promise<void> {
    watchOtherConnections(this.database.pool);
    await this.ownWrites.start();
    for (const { instance, declaration, cache } of this.found) declaration.caches.set(instance, cache);
  }

  stop(): void {
    for (const { instance, declaration } of this.found) declaration.caches.delete(instance);
    this.ownWrites.stop();
  }

  private instances(): Set<object> {
    const instances = new Set<object>();
    for (const wrapper of [...this.discovery.getProviders(), ...this.discovery.getControllers()]) {
      const instance: unknown = wrapper.instance;
      const [declaration] = declarationsOf(instance ?? wrapper.metatype?.prototype);
      if (!declaration) continue;
      if (!wrapper.isDependencyTreeStatic() || wrapper.isTransient) {
        throw new SetupError(
          `${String(wrapper.name)}.${declaration.property}() is a cached method, but its provider is request-scoped or transient, ` +
            'or injects something request-scoped. One result serves all requests: move the method to a singleton, ' +
            'and pass what differs between them, such as the tenant, as an argument.',
        );
      }
      instances.add(instance as object);
    }
    return instances;
  }

  private build(
    instance: object,
    { prototype, property, original, options }: Declaration,
    name: string,
  ): MethodCache {
    const { inspector, ownWrites, feed } = this;
    const definition = defineMethod(name, options, this.settings.caches);
    const codec = this.codecs.ofKind(MethodCodec, definition.classes);
    const parameterTypes = (Reflect.getMetadata('design:paramtypes', prototype, property) ?? []) as (
      Type | undefined
    )[];
    for (const type of parameterTypes) codec.learnClass(type);

    const keys = new ArgumentKeys(name, codec);
    const invoke = (args: unknown[]) => original.apply(instance, args as never[]);
    const context = options.ignoreContext ? undefined : new ContextReads();
    const loader = new MethodLoader({ invoke, keys, codec, context, inspector, ownWrites });
    const path = this.assembler.assemble(definition, loader, { keys, codec, code: String(original) });
    this.registry.add(path);
    return new MethodCache({ invoke, path, loader, keys, codec, context, inspector, ownWrites, feed });
  }
}
