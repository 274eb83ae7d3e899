import type { AsyncLocalStorage } from 'node:async_hooks';
import type pg from 'pg';

/** An AsyncLocalStorage, or one key of another kind of request context. */
export type Storage = Pick<AsyncLocalStorage<unknown>, 'getStore'>;

/** Hears of a read of one. `isApplications` is costly, and says whether it is not a tracer's or a logger's. */
export type ContextListener = (storage: Storage, value: unknown, isApplications: () => boolean) => void;

export interface Statement {
  /** `undefined` for a custom query object that does not show its SQL. */
  readonly text: string | undefined;
  readonly values: readonly unknown[];
}

/** Is told of the SQL that one load runs. */
export interface LoadObserver {
  /** As it is sent, so that one which fails counts too. */
  onStatement(statement: Statement): void;
}

/** Limits how many statements run at once. */
export interface Gate {
  /** Takes a place. Gives a promise only if there is a wait for one. */
  enter(load: Load, isResuming: boolean): Promise<void> | undefined;
  leave(): void;
  /** Whether the holder of a place can do nothing until another gives a connection back. */
  setWaitingForPool(holder: object, isWaiting: boolean): void;
}

/** How a load gets its connections, and where it reports on them. */
export interface Connections {
  connect(pool: pg.Pool, load: Load): Promise<pg.PoolClient>;
  /** A statement went out on one of them. */
  sent(): void;
  /** Postgres answered on one of them. */
  answered(): void;
  /** One was given back, having been lost or not. */
  closed(wasLost: boolean): void;
  /** Asks Postgres to stop the statement that runs on one. False if it cannot be asked. */
  cancel(client: pg.PoolClient): boolean;
}

/** One run of a loader. It holds a connection, and a place at its gate, only while it runs SQL. */
export class Load {
  /** The loader has returned or thrown. */
  isFinished = false;
  /** Why nobody waits for it any longer. */
  abandonedWith: Error | undefined;
  /** What the driver last said of an outage. An ORM may throw an error of its own in place of it. */
  outage: unknown;
  /** It has queried a connection that it did not take from the watched pool, such as a replica's. */
  hasUsedOtherConnection = false;
  readonly onAbandon = new Set<(reason: Error) => void>();
  /** How many of its statements wait at the gate, and how long those before them waited. */
  readonly queueing = { statements: 0, milliseconds: 0 };
  /** Told when it reads one of the application's storages, which is unset for it. */
  onContextRead: ContextListener | undefined;
  private abort: AbortController | undefined;

  constructor(
    readonly connections: Connections,
    readonly gate: Gate | undefined,
    readonly observer: LoadObserver | undefined,
  ) {}

  /** Made when first wanted: few loaders use it, and it costs as much as the rest of a load's set-up. */
  get signal(): AbortSignal {
    this.abort ??= new AbortController();
    if (this.abandonedWith) this.abort.abort(this.abandonedWith);
    return this.abort.signal;
  }

  abandon(reason: Error): void {
    this.abandonedWith = reason;
    for (const stop of this.onAbandon) stop(reason);
    this.abort?.abort(reason);
  }
}
