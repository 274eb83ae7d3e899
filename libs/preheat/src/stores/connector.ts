import pg from 'pg';
import { UnavailableError } from '../errors.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import { Breaker } from './breaker.js';
import type { Connections, Load } from './load.js';
import { isConnectionLimit, isOutage } from './outage.js';
import { ownQuery } from './own-types.js';

export const ON_A_STANDBY =
  'Postgres is a standby, which may lag by any amount. Connect the caches and their feed to the primary.';

/** After Postgres refuses a connection, loads share the open ones for this long before they ask for another. */
const SHARING_TIME = 1_000;
/** And health tells of it for this long. */
const LIMIT_REMEMBERED = 10_000;
/** A connection that fails to open is never released, so a wait for a release also looks again by itself. */
const LOOK_AGAIN = 50;

/** Gets loads their connections: on the primary, and behind a breaker that only the driver's own errors open. */
export class Connector implements Connections {
  readonly breaker: Breaker;
  /** The statements sent so far, by loads and by the library's own upkeep. */
  statements = 0;
  private knownPrimaries = new WeakSet<pg.PoolClient>();
  /** Connections with a session of their own, which keeps what is prepared on it. */
  readonly direct = new WeakSet<pg.PoolClient>();
  private refusedAt = -Infinity;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.breaker = new Breaker(clock, 5, 250);
  }

  get isAtConnectionLimit(): boolean {
    return this.clock.elapsed() - this.refusedAt < LIMIT_REMEMBERED;
  }

  async connect(pool: pg.Pool, load: Load): Promise<pg.PoolClient> {
    if (!this.breaker.admit()) throw new UnavailableError('Postgres is out of reach.');
    let client: pg.PoolClient | undefined;
    // A wait behind the application's own queries says nothing of Postgres.
    const isPoolTaken = isExhausted(pool);
    const giveUp = () => {
      this.closed(client !== undefined || !isPoolTaken);
      void (client as pg.Client | undefined)?.end();
    };
    load.onAbandon.add(giveUp);
    try {
      while (!client && !load.abandonedWith) {
        try {
          if (this.mustShare(pool)) await nextRelease(pool);
          else client = await pool.connect();
        } catch (error) {
          if (!isConnectionLimit(error)) throw error;
          this.refusedAt = this.clock.elapsed();
          if (pool.totalCount === 0) throw error;
        }
      }
      if (!client || load.abandonedWith) throw load.abandonedWith;
      if (!this.knownPrimaries.has(client)) await this.examine(client);
      return client;
    } catch (error) {
      // After a standby, the next connection may find the primary.
      client?.release(error !== load.abandonedWith);
      if (!load.abandonedWith) this.closed(isOutage(error));
      throw error;
    } finally {
      load.onAbandon.delete(giveUp);
    }
  }

  sent(): void {
    this.statements++;
  }

  answered(): void {
    this.breaker.succeeded();
  }

  closed(wasLost: boolean): void {
    if (wasLost) this.breaker.failed();
    else this.breaker.abstained();
  }

  cancel(client: pg.PoolClient): boolean {
    // A database with just one connection has no second one to take the request.
    if (this.settings.feed.shareConnection) return false;
    sendCancelRequest(client, this.settings.database.timeout);
    return true;
  }

  /** Behind a pooler, a connection can outlive the server that it was checked on. */
  recheckConnections(): void {
    this.knownPrimaries = new WeakSet();
  }

  private mustShare(pool: pg.Pool): boolean {
    return isBusy(pool) && this.clock.elapsed() - this.refusedAt < SHARING_TIME;
  }

  private async examine(client: pg.PoolClient): Promise<void> {
    const { rows } = await client.query<{ pid: number }>(
      ownQuery('SELECT pg_backend_pid() AS pid WHERE NOT pg_is_in_recovery()'),
    );
    // In a failover the address can lead to a standby, whose old rows would pass for fresh ones.
    if (!rows[0]) throw new UnavailableError(ON_A_STANDBY);
    // A pooler makes up the process id that it gives its clients. A database with one connection has one session for all.
    const { processID } = client as { processID?: number };
    if (rows[0].pid === processID && !this.settings.feed.shareConnection) this.direct.add(client);
    this.knownPrimaries.add(client);
  }
}

const isBusy = (pool: pg.Pool) => pool.totalCount > 0 && pool.idleCount <= pool.waitingCount;
export const isExhausted = (pool: pg.Pool) => isBusy(pool) && pool.totalCount >= pool.options.max;

function nextRelease(pool: pg.Pool): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      pool.off('release', wake);
      resolve();
    };
    const timer = setTimeout(wake, LOOK_AGAIN);
    pool.on('release', wake);
  });
}

/** The parts of pg's protocol connection that its types leave out. */
interface CancelConnection extends pg.Connection {
  connect(portOrPath: number | string, host?: string): void;
  cancel(processId: number, secretKey: number): void;
}

function sendCancelRequest(client: pg.PoolClient, patience: number): void {
  const { host, port, processID, secretKey } = client as pg.PoolClient &
    pg.Client & { processID: number; secretKey: number };
  const connection = new pg.Connection() as CancelConnection;
  connection.on('error', () => connection.stream.destroy());
  connection.once('connect', () => connection.cancel(processID, secretKey));
  if (host.startsWith('/')) connection.connect(`${host}/.s.PGSQL.${port}`);
  else connection.connect(port, host);
  setTimeout(() => connection.stream.destroy(), patience).unref();
}
