import { Injectable } from '@nestjs/common';
import type pg from 'pg';
import type { EntityManager } from 'typeorm';
import { messageOf, UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import type { Breaker } from '../stores/breaker.js';
import { Connector } from './connector.js';
import { Database } from './database.js';
import { runInLoad } from './load-context.js';
import { type Gate, Load, type LoadObserver } from './load.js';
import { isConnectionLoss } from './outage.js';
import { ownQuery } from './own-types.js';
import { hasOwnSession } from './primary.js';
import { withSignalOf } from './signal.js';
import { connectBriefly } from './watched-pool.js';
import { withoutSpans } from './without-spans.js';

/** One statement, which is prepared on connections that lead straight to Postgres, and not behind a pooler. */
export interface PreparedQuery {
  readonly text: string;
  /** A name that no other text has. */
  readonly prepareAs: string;
}

/** Runs SQL and gives its rows. Of several statements, the last one's. */
export type Query = <Row = Record<string, unknown>>(
  sql: string | pg.QueryConfig | PreparedQuery,
  parameters?: readonly unknown[],
) => Promise<Row[]>;

export interface QueryContext {
  /** On the primary, and outside any caller's transaction. */
  readonly manager: EntityManager;
  /** The same, with no ORM. */
  readonly query: Query;
  /** Aborted when the deadline has passed and nobody waits for the answer. */
  readonly signal: AbortSignal;
}

export type Work<T> = (context: QueryContext) => Promise<T>;

/** If the network drops a connection unnoticed, its locks would otherwise be held for hours. */
const BEGIN = 'BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 10000';
/** What a prepared statement fails with once DDL has changed its types, or the application has discarded it. */
const MAY_BE_OUTDATED = /^(0A|22|26|42)/;
const LATE = new Error('The deadline has passed.');

/** The one failure policy for Postgres: a deadline, a breaker, and `UnavailableError` for every outage. */
@Injectable()
export class Postgres {
  readonly connector: Connector;
  readonly breaker: Breaker;
  /** Connections on which nothing more is prepared. */
  private readonly outdated = new WeakSet<pg.PoolClient>();

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.connector = new Connector(settings, clock);
    this.breaker = this.connector.breaker;
  }

  /** The library's own SQL, which does not wait in the bulkhead. */
  query<Row>(sql: string, parameters: readonly unknown[] = [], timeout?: number): Promise<Row[]> {
    return this.runOwn(({ query }) => query<Row>(ownQuery(sql), parameters), timeout);
  }

  transaction<T>(work: (query: Query) => Promise<T>, timeout?: number): Promise<T> {
    return this.runOwn(async () => {
      const client = await this.database.pool.connect();
      let isCommitted = false;
      try {
        await client.query(BEGIN);
        const result = await work(async (sql, parameters) =>
          rowsOf(await client.query(typeof sql === 'string' ? ownQuery(sql) : sql, parameters as unknown[])),
        );
        await client.query('COMMIT');
        isCommitted = true;
        return result;
      } finally {
        if (!isCommitted) await client.query('ROLLBACK').catch(() => client.release(true));
        client.release();
      }
    }, timeout);
  }

  newLoad(gate?: Gate, observer?: LoadObserver): Load {
    return new Load(this.connector, gate, observer);
  }

  /** Time that the load spent queueing at its gate does not count against `timeout`. */
  async run<T>(work: Work<T>, timeout = this.settings.database.timeout, load = this.newLoad()): Promise<T> {
    const running = runInLoad(load, () => work(this.contextOf(load)));
    const { queueing } = load;
    try {
      try {
        return await withDeadline(this.clock, timeout, running, () => LATE);
      } catch (error) {
        if (error !== LATE || queueing.milliseconds === 0 || queueing.statements > 0) throw error;
        return await withDeadline(this.clock, Math.min(queueing.milliseconds, timeout), running, () => LATE);
      }
    } catch (error) {
      if (error !== LATE) throw load.outage === undefined ? error : unavailable(load.outage);
      const reason = new UnavailableError(
        queueing.statements > 0
          ? `Postgres had no room for this read within ${timeout} ms.`
          : `${load.onAbandon.size > 0 ? 'Postgres' : 'The loader'} gave no answer within ${timeout} ms.`,
      );
      load.abandon(reason);
      throw reason;
    }
  }

  private runOwn<T>(work: Work<T>, timeout?: number): Promise<T> {
    return this.run((context) => withoutSpans(() => work(context)), timeout);
  }

  /** `pool.query` would drop the connection after any error, even one in the SQL. */
  private readonly queryPool: Query = async (sql, parameters) => {
    const client = await connectBriefly(this.database.pool);
    const values = parameters as unknown[];
    try {
      if (typeof sql === 'string' || !('prepareAs' in sql)) return rowsOf(await client.query(sql, values));
      return rowsOf(await this.queryPrepared(client, sql, values));
    } finally {
      client.release();
    }
  };

  private async queryPrepared(
    client: pg.PoolClient,
    { text, prepareAs }: PreparedQuery,
    values: unknown[],
  ): Promise<pg.QueryResult> {
    try {
      if (hasOwnSession(client) && !this.outdated.has(client))
        return await client.query({ name: prepareAs, text, values });
    } catch (error) {
      if (!MAY_BE_OUTDATED.test(String((error as pg.DatabaseError).code))) throw error;
    }
    const result = await client.query(text, values);
    // pg cannot prepare a name twice on one connection.
    this.outdated.add(client);
    return result;
  }

  private contextOf(load: Load): QueryContext {
    return withSignalOf(load, { manager: this.database.manager, query: this.queryPool });
  }
}

/** Moved out of the result, which V8 often takes for long-lived, and would keep every row for until a full collection. */
function rowsOf<Row>(results: pg.QueryResult | pg.QueryResult[]): Row[] {
  return ((Array.isArray(results) ? results.at(-1) : results) as pg.QueryResult).rows.splice(0) as Row[];
}

function unavailable(cause: unknown): UnavailableError {
  if (cause instanceof UnavailableError) return cause;
  const fault = isConnectionLoss(cause) ? 'is out of reach' : 'could not answer just now';
  return new UnavailableError(`Postgres ${fault}: ${messageOf(cause)}`, { cause });
}
