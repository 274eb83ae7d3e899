import { Injectable } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import pg from 'pg';
import type { EntityManager } from 'typeorm';
import { messageOf, UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { Breaker } from './breaker.js';
import { Database } from './database.js';
import { isOutage } from './outage.js';

export interface QueryContext {
  /** On the primary, and outside any caller's transaction. */
  readonly manager: EntityManager;
  /** Aborted when the deadline has passed and nobody waits for the answer. */
  readonly signal: AbortSignal;
}

export type Work<T> = (context: QueryContext) => Promise<T>;

export const ON_A_STANDBY =
  'Postgres is a standby, which may lag by any amount. Connect the caches and their feed to the primary.';

/** The one failure policy for Postgres: a deadline, a breaker, and `UnavailableError` for every outage. */
@Injectable()
export class Postgres {
  readonly breaker: Breaker;
  /** Made at boot, so that work run in it inherits no request's AsyncLocalStorage. */
  private readonly ownContext = new AsyncResource('preheat');
  private knownPrimaries = new WeakSet<pg.Client>();

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.breaker = new Breaker(clock, 5, 250);
  }

  async run<T>(work: Work<T>, timeout = this.settings.database.timeout): Promise<T> {
    if (!this.breaker.admit()) throw new UnavailableError('Postgres is out of reach.');
    const abort = new AbortController();
    const running = this.ownContext.runInAsyncScope(() => this.onConnection(work, abort.signal));
    try {
      const result = await withDeadline(this.clock, timeout, running, () => {
        abort.abort();
        return new UnavailableError(`Postgres gave no answer within ${timeout} ms.`);
      });
      this.breaker.succeeded();
      return result;
    } catch (error) {
      if (!isOutage(error)) {
        this.breaker.succeeded();
        throw error;
      }
      this.breaker.failed();
      if (error instanceof UnavailableError) throw error;
      throw new UnavailableError(`Postgres is out of reach: ${messageOf(error)}`, { cause: error });
    }
  }

  query<Row>(sql: string, parameters: unknown[] = [], timeout?: number): Promise<Row[]> {
    return this.run(({ manager }) => manager.query<Row[]>(sql, parameters), timeout);
  }

  /** Behind a pooler, a connection can outlive the server that it was checked on. */
  recheckConnections(): void {
    this.knownPrimaries = new WeakSet();
  }

  protected async onConnection<T>(work: Work<T>, signal: AbortSignal): Promise<T> {
    const runner = this.database.dataSource.createQueryRunner('master');
    try {
      const client = (await runner.connect()) as pg.Client;
      signal.throwIfAborted();
      signal.addEventListener('abort', () => {
        // A database with just one connection has no second one to take the cancel request.
        if (!this.settings.feed.shareConnection) cancelQuery(client, this.settings.database.timeout);
        void client.end();
        void runner.release();
      });
      if (!this.knownPrimaries.has(client)) await this.refuseStandby(client);
      return await work({ manager: runner.manager, signal });
    } finally {
      await runner.release();
    }
  }

  /** In a failover the address can lead to a standby, whose old rows would pass for fresh ones. */
  private async refuseStandby(client: pg.Client): Promise<void> {
    const { rowCount } = await client.query('SELECT WHERE pg_is_in_recovery()');
    if (rowCount === 0) return void this.knownPrimaries.add(client);
    // The next connection may find the primary.
    void client.end();
    throw new UnavailableError(ON_A_STANDBY);
  }
}

/** The parts of pg's protocol connection that its types leave out. */
interface CancelConnection extends pg.Connection {
  connect(portOrPath: number | string, host?: string): void;
  cancel(processId: number, secretKey: number): void;
}

/** Postgres does not notice a closed socket while it works, so an abandoned query would stay in flight. */
function cancelQuery(client: pg.Client, patience: number): void {
  const { host, port, processID, secretKey } = client as pg.Client & { processID: number; secretKey: number };
  const connection = new pg.Connection() as CancelConnection;
  connection.on('error', () => connection.stream.destroy());
  connection.once('connect', () => connection.cancel(processID, secretKey));
  if (host.startsWith('/')) connection.connect(`${host}/.s.PGSQL.${port}`);
  else connection.connect(port, host);
  setTimeout(() => connection.stream.destroy(), patience).unref();
}
