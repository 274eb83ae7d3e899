import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { Database } from '../postgres/database.js';
import { optionsOf } from '../postgres/driver.js';
import { isOutage } from '../postgres/outage.js';
import { poolBeside } from '../postgres/own-pool.js';
import { ownQuery } from '../postgres/own-types.js';
import { withoutSpans } from '../postgres/without-spans.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';

/** Each takes a connection. All but one are opened only when polls overlap, and close when idle. */
export const MOST_POLLS_AT_ONCE = 4;

const CONNECT_TIMEOUT = 3_000;
const QUERY_TIMEOUT = 2_000;
const IDLE_TIMEOUT = 10_000;

/** Were the database's default serializable, reading the log could make its writers fail to serialize. */
const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ';

/** Values as SQL literals, since Postgres takes no parameters when several statements share a round trip. */
export const literals = (...values: (string | number | null | undefined)[]) =>
  values.map((value) => (typeof value === 'string' ? pg.escapeLiteral(value) : (value ?? 'NULL'))).join(', ');

/**
 * The feed's own connection, so that a busy pool cannot hold up the polls.
 * It keeps no session state and no named statements, which lets it pass through a transaction pooler.
 */
@Injectable()
export class FeedConnection {
  private ownPool: pg.Pool | undefined;
  private preamble = READ_COMMITTED;

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** From now on, a table's name means what it does in these schemas. */
  useSearchPath(schemas: readonly string[]): void {
    this.preamble = `${READ_COMMITTED}SET LOCAL search_path = ${literals(...schemas) || "''"}; `;
  }

  async query<Row extends object>(sql: string): Promise<Row[]> {
    try {
      return await withoutSpans(() => this.send<Row>(sql));
    } catch (error) {
      // One connection can be cut while Postgres is up, so try a new one before reporting an outage.
      if (!isOutage(error) || error instanceof UnavailableError) throw error;
      return withoutSpans(() => this.send<Row>(sql));
    }
  }

  async close(): Promise<void> {
    const pool = this.ownPool;
    this.ownPool = undefined;
    await pool?.end();
  }

  private async send<Row extends object>(sql: string): Promise<Row[]> {
    const client = await this.pool().connect();
    let isSound = false;
    try {
      const giveUp = () => new UnavailableError(`no answer within ${QUERY_TIMEOUT} ms`);
      const answer = client.query(ownQuery(this.preamble + sql)) as Promise<unknown> as Promise<
        pg.QueryResult<Row>[]
      >;
      const results = await withDeadline(this.clock, QUERY_TIMEOUT, answer, giveUp);
      isSound = true;
      return results.at(-1)?.rows ?? [];
    } finally {
      client.release(!isSound);
    }
  }

  private pool(): pg.Pool {
    const master = this.database.pool;
    const { url, shareConnection } = this.settings.feed;
    if (shareConnection) return master;
    this.ownPool ??= poolBeside(master, {
      ...(url ? { connectionString: url, ssl: master.options.ssl } : optionsOf(master)),
      application_name: 'preheat feed',
      min: 0,
      max: MOST_POLLS_AT_ONCE,
      idleTimeoutMillis: IDLE_TIMEOUT,
      connectionTimeoutMillis: CONNECT_TIMEOUT,
    });
    return this.ownPool;
  }
}
