import { Injectable } from '@nestjs/common';
import type pg from 'pg';
import { Settings } from '../settings.js';
import { Database } from './database.js';
import { optionsOf } from './driver.js';
import { outsideLoads } from './load-context.js';
import { isConnectionLimit } from './outage.js';
import { poolBeside, UNABLE_TO_CONNECT } from './own-pool.js';
import { Postgres } from './postgres.js';
import { examine, isDirect, PrimaryRoute } from './primary.js';
import { type Ask, askOn, assumeSql, readSession, type Session, type SettingValues } from './session.js';
import { withoutSpans } from './without-spans.js';

const OPTIONS = {
  max: 2,
  min: 0,
  idleTimeoutMillis: 10_000,
  connectionTimeoutMillis: 30_000,
  query_timeout: 30_000,
};

export type Send = (config: pg.QueryConfig, values?: unknown[]) => Promise<pg.QueryResult>;

/** The session to act as, with those of the application's own settings that matter. */
export type Assumed = Pick<Session, 'key' | 'settings'> & { readonly custom?: SettingValues };

export class SessionMismatch extends Error {
  constructor() {
    super("its connection has another database, role or settings than PreheatModule's pool can have");
  }
}

/**
 * Connections of our own, for analyzing and replaying the application's statements, which close when idle.
 * So that work never takes a connection that a caller needs, and leaves nothing behind on one.
 */
@Injectable()
export class SideConnection {
  /** As in `Session`, as of the latest connection. */
  server: Session['server'] = null;
  private pool: pg.Pool | undefined;
  private isClosed = false;
  private readonly sessions = new WeakMap<pg.PoolClient, Session>();

  constructor(
    private readonly database: Database,
    private readonly postgres: Postgres,
    private readonly settings: Settings,
  ) {}

  /** Each statement runs as that session would run it, on the primary. */
  as(session: Assumed): Ask {
    return askOn((config, values) => this.send(session, config, values));
  }

  send(wanted: Assumed, ...statement: Parameters<Send>): Promise<pg.QueryResult> {
    return apart(async () => {
      if (this.settings.feed.shareConnection) return this.sendOnPool(wanted, ...statement);
      const client = await this.ownPool()
        .connect()
        .catch((error: unknown) => {
          // pg-native does not say why it was refused.
          if (!isConnectionLimit(error) && (error as pg.DatabaseError).code !== UNABLE_TO_CONNECT)
            throw error;
        });
      if (!client) return this.sendOnPool(wanted, ...statement);
      let isSound = false;
      try {
        const result = await this.sendOn(client, wanted, statement);
        isSound = true;
        return result;
      } catch (error) {
        isSound = error instanceof SessionMismatch || (error as pg.DatabaseError).severity === 'ERROR';
        throw error;
      } finally {
        client.release(!isSound);
      }
    });
  }

  async close(): Promise<void> {
    const { pool } = this;
    [this.pool, this.isClosed] = [undefined, true];
    // Nobody waits for what is still running, which may be a long report.
    if (pool && pool.idleCount === pool.totalCount) await pool.end();
    else void pool?.end();
  }

  /** Where Postgres allows us no connection, as a load on one of the application's, which checks for the primary itself. */
  private sendOnPool(wanted: Assumed, ...statement: Parameters<Send>): Promise<pg.QueryResult> {
    // A setting of the application's own cannot be unset again.
    if (Object.keys(wanted.custom ?? {}).length > 0) return Promise.reject(new SessionMismatch());
    return this.postgres.run(async () => {
      const client = await this.database.pool.connect();
      const send: Send = (config, values) => client.query(config, values);
      try {
        return await this.sendAs(wanted, await this.sessionOf(send), send, statement);
      } finally {
        client.release();
      }
    }, OPTIONS.query_timeout);
  }

  private async sendOn(client: pg.PoolClient, wanted: Assumed, statement: Parameters<Send>) {
    if (!this.sessions.has(client)) {
      await examine(client);
      this.sessions.set(client, await this.sessionOf(sendToPrimary(client)));
    }
    return this.sendAs(wanted, this.sessions.get(client) as Session, sendToPrimary(client), statement);
  }

  private async sendAs(wanted: Assumed, own: Session, send: Send, statement: Parameters<Send>) {
    const custom = wanted.custom ?? {};
    if (own.key === wanted.key && Object.keys(custom).length === 0) return send(...statement);

    try {
      await send({ text: `BEGIN; ${assumeSql({ ...wanted.settings, ...custom }, own.settings)}` });
      const assumed = await readSession(askOn(send), Object.keys(custom));
      if (assumed.key !== wanted.key || JSON.stringify(assumed.custom) !== JSON.stringify(custom))
        throw new SessionMismatch();
      return await send(...statement);
    } finally {
      await send({ text: 'ROLLBACK' });
    }
  }

  private async sessionOf(send: Send): Promise<Session> {
    const session = await readSession(askOn(send));
    this.server = session.server;
    return session;
  }

  private ownPool(): pg.Pool {
    if (this.isClosed) throw new Error('The application has shut down.');
    const { pool } = this.database;
    this.pool ??= poolBeside(pool, {
      ...optionsOf(pool),
      ...OPTIONS,
      application_name: 'preheat analysis',
      allowExitOnIdle: true,
    });
    return this.pool;
  }
}

const apart = <T>(work: () => T) => outsideLoads(() => withoutSpans(work));

function sendToPrimary(client: pg.PoolClient): Send {
  const send = (config: pg.QueryConfig | string, values?: unknown[]) => client.query(config, values);
  return isDirect(client) ? send : (config, values) => new PrimaryRoute(client).query(send, config, values);
}
