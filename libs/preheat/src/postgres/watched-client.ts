import { AsyncResource } from 'node:async_hooks';
import type pg from 'pg';
import { Checkout, type ClientQuery, type QueryCallback, type QueryConfig } from './checkout.js';
import { type Driver, driverOf, honourOwnTypes } from './driver.js';
import { currentLoad } from './load-context.js';
import { OWN_TYPES } from './own-types.js';
import type { Session } from './session.js';

/** Hears of every statement that reaches Postgres. */
export interface ClientObserver {
  /** A custom query object may show no SQL. */
  onSent(client: WatchedClient, sql: string | undefined): void;
  /** Called before the application has the result. */
  onEnded(client: WatchedClient, hasFailed: boolean): void;
}

/** Answers the application's statements, from memory or with `client.send`. */
export interface StatementCache {
  answer(client: WatchedClient, config: QueryConfig, values: unknown[] | undefined): Promise<pg.QueryResult>;
  /** A cursor, a stream or the like has gone to Postgres. */
  noteCursor(sql: string | undefined): void;
}

/** What all the connections to one database share. */
export class Watchers {
  readonly observers = new Set<ClientObserver>();
  cache: StatementCache | undefined = undefined;
}

export const textOf = (config: QueryConfig) => (typeof config === 'string' ? config : config.text);

const watched = new WeakMap<object, WatchedClient>();

/**
 * One of the application's connections. Every client that is built on `pg` ends in its `query`, which this
 * replaces. A load's statements go by way of its checkout, and the application's by way of the cache.
 */
export class WatchedClient {
  readonly driver: Driver;
  /** As it was last seen. */
  session: Session | undefined = undefined;
  /** The version of the schema at which that was, unless the session may have changed since. */
  sessionKnownAt: number | undefined = undefined;
  /** The text that each name has been prepared with. */
  readonly prepared = new Map<string, string | undefined>();
  private readonly plain: ClientQuery;
  private running = 0;
  private isHeld = false;
  private readonly waiting: (() => void)[] = [];

  private constructor(
    readonly client: pg.ClientBase,
    private readonly watchers: Watchers,
    readonly isReplica: boolean,
  ) {
    this.driver = driverOf(client, () => (this.sessionKnownAt = undefined));
    honourOwnTypes(client);
    this.plain = (client.query as ClientQuery).bind(client);
    const ofLoad: ClientQuery = (config, values, callback) => this.take(undefined, config, values, callback);
    const query: ClientQuery = (config, values, callback) => {
      const checkout = Checkout.of(client);
      if (checkout) return checkout.query(ofLoad, config, values, callback);
      const load = currentLoad();
      if (load) load.hasUsedOtherConnection = true;
      return this.take(load ? undefined : watchers.cache, config, values, callback);
    };
    client.query = query as pg.ClientBase['query'];
  }

  /** For good, so that the client keeps its shape. */
  static watch(client: pg.ClientBase, watchers: Watchers, isReplica = false): WatchedClient {
    if (!watched.has(client)) watched.set(client, new WatchedClient(client, watchers, isReplica));
    return watched.get(client) as WatchedClient;
  }

  get isBusy(): boolean {
    return this.running > 0;
  }

  /** Sends a statement to Postgres as it is. */
  send(config: QueryConfig, values?: unknown[]): Promise<pg.QueryResult> {
    this.noteSent(config);
    return (this.plain(config, values) as Promise<pg.QueryResult>).then(this.onResult, this.onError);
  }

  /** Sends a statement of ours that changes nothing. */
  readonly ask = (config: pg.QueryConfig | string, values?: unknown[]) =>
    this.plain(config, values) as Promise<pg.QueryResult>;

  /** Makes later statements wait for this work, which may yet have to send its own before them. */
  async hold<T>(work: () => Promise<T>): Promise<T> {
    this.isHeld = true;
    try {
      return await work();
    } finally {
      this.isHeld = false;
      while (!this.isHeld && this.waiting.length > 0) this.waiting.shift()?.();
    }
  }

  private take(cache: StatementCache | undefined, ...[config, values, callback]: Parameters<ClientQuery>) {
    if (config == null) return this.plain(config, values, callback);
    if (typeof config === 'object' && typeof config.submit === 'function') {
      cache?.noteCursor(config.text);
      if (!this.isHeld) return this.submit(config, values, callback);
      this.waiting.push(AsyncResource.bind(() => this.submit(config, values, callback)));
      return config;
    }
    if (typeof values === 'function') [values, callback] = [undefined, values];
    if (typeof config === 'object') {
      callback ??= config.callback as QueryCallback | undefined;
      if (config.types === OWN_TYPES) cache = undefined; // The library's own statement.
      config = copyOf(config);
    }
    const answer = this.answer(cache, config, values);
    return callback ? callBack(answer, callback) : answer;
  }

  private answer(
    cache: StatementCache | undefined,
    config: QueryConfig,
    values: unknown[] | undefined,
  ): Promise<pg.QueryResult> {
    if (!this.isHeld) return cache ? cache.answer(this, config, values) : this.send(config, values);
    // It is async so that what pg throws reaches this caller, and not the one whose turn has ended.
    const answer = async () => this.answer(cache, config, values);
    return new Promise((resolve) => {
      this.waiting.push(AsyncResource.bind(() => resolve(answer())));
    });
  }

  /** There is no telling when such a query is done, but that the client has nothing left to do. */
  private submit(...[config, values, callback]: Parameters<ClientQuery>): unknown {
    this.noteSent(config);
    (this.client as pg.Client).once('drain', () => this.noteEnded(false));
    return this.plain(config, values, callback);
  }

  private noteSent(config: QueryConfig): void {
    this.running++;
    const text = textOf(config);
    if (typeof config === 'object' && config.name && !this.prepared.has(config.name))
      this.prepared.set(config.name, text);
    for (const observer of this.watchers.observers) observer.onSent(this, text);
  }

  private noteEnded(hasFailed: boolean): void {
    this.running--;
    // pg reports an error before it hears whether a transaction is still open.
    if (hasFailed) this.sessionKnownAt = undefined;
    for (const observer of this.watchers.observers) observer.onEnded(this, hasFailed);
  }

  private readonly onResult = (result: pg.QueryResult) => {
    this.noteEnded(false);
    return result;
  };

  private readonly onError = (error: unknown): never => {
    this.noteEnded(true);
    throw error;
  };
}

/** pg reads a config at once, so its caller may reuse it. Libraries of SQL templates have getters for these fields. */
function copyOf(config: Exclude<QueryConfig, string>): QueryConfig {
  const { text, values, name } = config;
  return { ...config, text, values, name, callback: undefined };
}

/** As in pg, what a callback throws is an uncaught exception. */
function callBack(answer: Promise<pg.QueryResult>, callback: QueryCallback): undefined {
  const call: QueryCallback = (error, result) => {
    try {
      callback(error, result);
    } catch (thrown) {
      process.nextTick(() => {
        throw thrown;
      });
    }
  };
  answer.then((result) => call(null, result), call);
}
