import type pg from 'pg';
import { messageOf, UnavailableError } from '../errors.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import { Breaker } from '../stores/breaker.js';
import { cancelStatement } from './cancel.js';
import type { Connections, Load } from './load.js';
import { isConnectionLimit, isOutage } from './outage.js';
import { examine, isExamined } from './primary.js';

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
  private readonly pools = new WeakMap<pg.PoolClient, pg.Pool>();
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
          if (!isConnectionLimit(error)) throw asRefusal(error);
          this.refusedAt = this.clock.elapsed();
          if (pool.totalCount === 0) throw error;
        }
      }
      if (!client || load.abandonedWith) throw load.abandonedWith;
      if (!isExamined(client)) await examine(client, this.settings.feed.shareConnection);
      this.pools.set(client, pool);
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
    cancelStatement(client, this.pools.get(client) as pg.Pool, this.settings.database.timeout);
    return true;
  }

  private mustShare(pool: pg.Pool): boolean {
    return isBusy(pool) && this.clock.elapsed() - this.refusedAt < SHARING_TIME;
  }
}

/** pg-native gives no code for a failure to connect. */
const asRefusal = (cause: unknown) =>
  isOutage(cause) || (cause as pg.DatabaseError | undefined)?.code
    ? cause
    : new UnavailableError(`Postgres is out of reach: ${messageOf(cause)}`, { cause });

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
