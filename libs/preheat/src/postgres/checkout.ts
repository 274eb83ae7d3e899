import type pg from 'pg';
import { isExhausted } from './connector.js';
import { asideFrom, outsideLoads } from './load-context.js';
import type { Load } from './load.js';
import { hasLostARace, isConnectionLoss, isFromStandby, isOutage } from './outage.js';
import { isDirect, PrimaryRoute } from './primary.js';
import { withoutSpans } from './without-spans.js';

export type QueryCallback = (error: unknown, result?: pg.QueryResult) => void;
export type QueryConfig = string | (Partial<pg.QueryConfig> & { submit?: unknown; callback?: unknown });
export type ClientQuery = (
  config: QueryConfig,
  values?: unknown[] | QueryCallback,
  callback?: QueryCallback,
) => unknown;

/** How long Postgres gets to act on a cancel request. */
const CANCEL_PATIENCE = 1_000;

const checkouts = new WeakMap<pg.PoolClient, Checkout>();

/**
 * A connection while a load has it. Its statements run only with a place at the load's gate.
 * A connection that sits idle, as in a transaction whose loader waits for another cache, gives its place up.
 */
export class Checkout {
  private client: pg.PoolClient | undefined;
  private giveBack: pg.PoolClient['release'] | undefined;
  private route: PrimaryRoute | undefined;
  private hasPlace = false;
  private entering: Promise<void> | undefined;
  private running = 0;
  private wasLost = false;
  private isReleased = false;
  private isClosed = false;
  private cancelTimer: NodeJS.Timeout | undefined;

  private constructor(
    readonly load: Load,
    private readonly isForOneStatement: boolean,
  ) {}

  /** Unless no load has this connection. */
  static of(client: object): Checkout | undefined {
    return checkouts.get(client as pg.PoolClient);
  }

  static async open(load: Load, pool: pg.Pool, isForOneStatement = false): Promise<pg.PoolClient> {
    if (load.abandonedWith) throw load.abandonedWith;
    const checkout = new Checkout(load, isForOneStatement);
    const entering = checkout.enter();
    if (entering) await entering;
    load.onAbandon.add(checkout.abandon);
    if (isExhausted(pool)) load.gate?.setWaitingForPool(checkout, true);
    try {
      return checkout.take(
        await asideFrom(load, () => withoutSpans(() => load.connections.connect(pool, load))),
      );
    } catch (error) {
      if (isOutage(error)) load.outage = error;
      checkout.close();
      throw error;
    }
  }

  /** Postgres does not notice a closed socket while it works, and PgBouncer ignores a cancel from a client that has left. */
  private readonly abandon = (): void => {
    if (!this.client || this.running === 0 || this.entering || !this.load.connections.cancel(this.client)) {
      return this.close(true);
    }
    this.cancelTimer = setTimeout(() => {
      this.wasLost = true;
      this.close(true);
    }, CANCEL_PATIENCE).unref();
  };

  private take(client: pg.PoolClient): pg.PoolClient {
    this.load.gate?.setWaitingForPool(this, false);
    this.giveBack = client.release.bind(client);
    this.client = client;
    if (!isDirect(client)) this.route = new PrimaryRoute(client);
    checkouts.set(client, this);
    client.release = (error) => {
      this.isReleased = true;
      const close = (): void => {
        // A statement that waits its turn, such as a rollback, must go out before anyone else's.
        const unsent = this.entering ?? this.route?.busy;
        if (unsent) void unsent.then(close, close);
        else if (!this.cancelTimer) this.close(error);
      };
      close();
    };
    // Without a listener, a restart of Postgres would end the process.
    client.on('error', this.noteLoss);
    this.leaveIfIdle();
    return client;
  }

  query(plain: ClientQuery, ...[config, values, callback]: Parameters<ClientQuery>): unknown {
    if (typeof values === 'function') [values, callback] = [undefined, values];
    const given = typeof config === 'string' ? { text: config } : config;
    this.load.observer?.onStatement({ text: given.text, values: values ?? given.values ?? [] });
    this.running++;
    // There is no telling when a cursor or a stream is done, so it keeps its place until the release.
    if (given.submit ?? given.callback) {
      this.route?.rewriteInPlace(given);
      const entering = this.enter() ?? this.route?.busy;
      if (!entering) return plain(config, values, callback);
      // Nobody would close a cursor that opened after the release. If the load was abandoned, pg fails it.
      const send = () => (given.submit && this.isReleased) || plain(config, values, callback);
      void entering.then(send, send).catch(() => this.close(true));
      return given.submit ? config : undefined;
    }

    const send = plain as (config: QueryConfig, values?: unknown[]) => Promise<pg.QueryResult>;
    const { route } = this;
    const result = this.run(() =>
      route ? route.query(send, given as pg.QueryConfig, values) : send(config, values),
    );
    if (!callback) return result;
    result.then((rows) => callback(null, rows), callback);
    return undefined;
  }

  private async run(send: () => Promise<pg.QueryResult>): Promise<pg.QueryResult> {
    const { load } = this;
    try {
      if (load.abandonedWith) throw load.abandonedWith;
      const entering = this.enter();
      if (entering) await entering;
      load.connections.sent();
      const result = await send();
      load.connections.answered();
      return result;
    } catch (error) {
      this.noteFailure(error);
      throw error;
    } finally {
      this.running--;
      if (!load.abandonedWith) this.leaveIfIdle();
      else if (this.running === 0) this.close(true);
    }
  }

  private noteFailure(error: unknown): void {
    if (this.load.abandonedWith) return;
    if (isOutage(error) || hasLostARace(error)) this.load.outage = error;
    // After a standby, the next connection may find the primary.
    this.wasLost ||= isConnectionLoss(error) || isFromStandby((error as Error | undefined)?.cause);
  }

  /** Whatever a client reports by itself has ended it. pg-native gives such an error no code. */
  private readonly noteLoss = (error: unknown): void => {
    if (this.load.abandonedWith) return;
    this.load.outage ??= error;
    this.wasLost = true;
  };

  private enter(): Promise<void> | undefined {
    const { load } = this;
    if (this.hasPlace || this.entering || !load.gate) return this.entering;
    const wait = load.gate.enter(load, this.client !== undefined);
    if (!wait) this.hasPlace = true;
    return (this.entering = wait?.then(
      () => {
        this.entering = undefined;
        this.hasPlace = true;
        if (this.isClosed) this.leave();
      },
      (error: unknown) => {
        this.entering = undefined;
        throw error;
      },
    ));
  }

  /** A loader that goes straight on to its next statement, or to the release, does so within this turn. */
  private leaveIfIdle(): void {
    if (!this.isForOneStatement) setImmediate(() => this.running === 0 && this.leave());
  }

  private leave(): void {
    if (!this.hasPlace) return;
    this.hasPlace = false;
    this.load.gate?.leave();
  }

  private close(destroy?: Error | boolean): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearTimeout(this.cancelTimer);
    const { client, giveBack, load } = this;
    load.onAbandon.delete(this.abandon);
    load.gate?.setWaitingForPool(this, false);
    if (client) {
      checkouts.delete(client);
      client.off('error', this.noteLoss);
      load.connections.closed(this.wasLost);
      // The pool may hand the connection straight to one of the application's own callbacks.
      outsideLoads(() => giveBack?.(destroy ?? this.wasLost));
    }
    this.leave();
  }
}
