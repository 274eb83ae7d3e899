import { Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { Assembler } from '../cache/assembler.js';
import { EntryReads } from '../cache/basis.js';
import { cacheSchema, withTuning } from '../cache/declaration.js';
import { defineCache } from '../cache/definition.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Loader } from '../cache/loader.js';
import type { ReadPath } from '../cache/read-path.js';
import { Statements } from '../dependencies/statements.js';
import { InvalidKeyError } from '../errors.js';
import type { Keys } from '../guards/key-check.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Database } from '../postgres/database.js';
import { Settings } from '../settings.js';
import { Plans } from './plans.js';
import { QueryCache } from './query-cache.js';
import { QueryEntries } from './query-entries.js';
import { QueryScope } from './query-scope.js';
import type { Recipes } from './recipes.js';
import { QUERIES, Replay } from './replay.js';
import { ROWS_CODEC } from './rows.js';
import { Secrets } from './secrets.js';
import { Sessions } from './sessions.js';
import { valuesOf } from './values.js';

const SAVE_PERIOD = 10_000;
const HAND_OVER_TIME = 1_000;
const ID = /^[\w-]{22}$/;

const DEFAULTS = {
  name: QUERIES,
  key: 'text',
  exact: true,
  ignoreContext: true,
  /** Entries hold Postgres's own text, so a release with other code can use them. */
  shape: 'rows',
  ttl: '1h',
  timeout: '30s',
  batchSize: 1,
  warmup: { blocking: 5_000, detectHot: true },
};

const open = new Set<CachedQueries>();

export const isAnyPoolWatched = () => open.size > 0;

/** Sets the cache of queries up, as a cache like any other, and puts it on the application's connections. */
@Injectable()
export class CachedQueries {
  private path: ReadPath | undefined;
  private readonly recipes = new Map<ReadPath, Pick<Recipes<unknown>, 'save' | 'restore'>>();

  constructor(
    private readonly cache: QueryCache,
    private readonly entries: QueryEntries,
    private readonly replay: Replay,
    private readonly plans: Plans,
    private readonly sessions: Sessions,
    private readonly statements: Statements,
    private readonly secrets: Secrets,
    private readonly assembler: Assembler,
    private readonly registry: CacheRegistry,
    private readonly entryReads: EntryReads,
    private readonly schedule: Schedule,
    private readonly database: Database,
    private readonly settings: Settings,
  ) {}

  assemble(): void {
    const { caches, queries } = this.settings;
    const given = queries?.isObserving ? { ...DEFAULTS, shared: false, warmup: {} } : DEFAULTS;
    const definition = {
      ...defineCache(QUERIES, withTuning(cacheSchema, given, caches, QUERIES), [], []),
      isMethod: true,
    };
    const options = { keys: this.keys, codec: ROWS_CODEC, code: '', sealing: this.secrets };
    this.path = this.entries.path = this.assembler.assemble(definition, this.loader, options);
    this.registry.add(this.path);
    this.keepRecipes(this.path, this.replay.recipes);
  }

  keepRecipes(path: ReadPath, recipes: Pick<Recipes<unknown>, 'save' | 'restore'>): void {
    this.recipes.set(path, recipes);
  }

  /** Call it once the feed runs, and before the warm-ups. An instance that finds no list starts cold. */
  async open(): Promise<void> {
    await Promise.allSettled([...this.recipes.values()].map((recipes) => recipes.restore()));
    this.entryReads.currentCollector = () => (QueryScope.current?.collects ? QueryScope.current : undefined);
    const { watchers } = this.database;
    if (this.path || !watchers.cache) watchers.cache = this.cache;
    open.add(this);
  }

  /** A step of the blocking warm-up. */
  async analyzeHotStatements(signal: AbortSignal): Promise<void> {
    if (this.path) await this.replay.analyzeAll(this.path.definition.warmup.blocking, signal);
  }

  start(): void {
    if (this.path) this.schedule.every('list of hot statements', SAVE_PERIOD, () => this.save());
  }

  /** At shutdown. */
  async handOver(): Promise<void> {
    await Promise.race([this.save().catch(() => {}), sleep(HAND_OVER_TIME, undefined, { ref: false })]);
  }

  /** Leaves what is hot for the instances that start later. */
  private async save(): Promise<void> {
    for (const [{ definition }, recipes] of this.recipes)
      await recipes.save(definition.warmup.blocking + definition.warmup.background);
  }

  close(): void {
    const { watchers } = this.database;
    if (watchers.cache === this.cache) watchers.cache = undefined;
    open.delete(this);
  }

  private readonly loader: Loader<string> = {
    load: async (ids) => {
      const values = new Map<string, unknown>();
      for (const id of ids) {
        const { value, basis } = await this.replay.load(id);
        LoaderCall.current?.add(basis, id);
        if (value) values.set(id, value);
      }
      return values;
    },
    versions: () => Promise.resolve(new Map()),
    hotKeys: (limit) => Promise.resolve(this.replay.recipes.ids(limit)),
  };

  /** An operator gives an id, the SQL, or a list of the SQL and its parameters. The session is the one last seen. */
  private readonly keys: Keys = {
    toKey: (id) => id,
    toId: (key) => {
      if (typeof key === 'string' && ID.test(key)) return key;
      const [text, ...given] = [
        typeof key === 'string' && key.startsWith('[') ? parseOrNothing(key) : key,
      ].flat();
      const sql = typeof text === 'string' ? this.statements.generalize(text) : undefined;
      if (!sql?.shape.isOneRead)
        throw new InvalidKeyError(
          'Give a SELECT, or a JSON array of one and its parameters, such as ["SELECT … $1", 7].',
        );
      const { latest } = this.sessions;
      if (!latest?.session) return this.secrets.nameOf(sql.variant);
      const plan = this.plans.of(sql, latest.session, undefined);
      return this.entries.idOf({
        plan,
        sql,
        values: valuesOf(given),
        custom: latest.session.custom,
        driver: latest.driver.name,
      });
    },
  };
}

function parseOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
