import { Injectable } from '@nestjs/common';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type pg from 'pg';
import type { Basis } from '../cache/basis.js';
import type { Obstacle } from '../dependencies/obstacles.js';
import { sendsRelativeTime } from '../dependencies/times.js';
import { messageOf, UnavailableError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { isExhausted } from '../postgres/connector.js';
import { Database } from '../postgres/database.js';
import { outsideLoads } from '../postgres/load-context.js';
import { isDirect, PrimaryRoute } from '../postgres/primary.js';
import { WatchedClient } from '../postgres/watched-client.js';
import { BYPASS } from './bypasses.js';
import { Plans } from './plans.js';
import { executionOf, type LoadStart, QueryEntries, settingsOf } from './query-entries.js';
import type { Read } from './read.js';
import { Rows } from './rows.js';
import { Sessions } from './sessions.js';

type Recorded = Awaited<ReturnType<typeof Rows.record>>;

export interface Loaded {
  readonly result: pg.QueryResult;
  readonly basis: Basis | Promise<Basis>;
  readonly obstacle?: Obstacle;
}

const refusal = ({ reason }: Obstacle): Basis => ({ uncacheable: reason });

/** Runs a read that missed, on its caller's own connection, and keeps its rows once the caller has them. */
@Injectable()
export class QueryLoader {
  constructor(
    private readonly sessions: Sessions,
    private readonly plans: Plans,
    private readonly entries: QueryEntries,
    private readonly database: Database,
    private readonly feed: Feed,
  ) {}

  /** Rejects as the statement does. Gives an obstacle if it is still to be sent, as it is. */
  async load(read: Read): Promise<Loaded | Obstacle> {
    const moment = this.entries.now();
    let isKept = false;
    try {
      const recorded = await this.record(read);
      if ('reason' in recorded) return recorded;
      const { result, rows } = recorded;
      if (!rows) return { result, basis: refusal(BYPASS.tooLarge), obstacle: BYPASS.tooLarge };
      read.plan.odds.noteLoad(rows.milliseconds);
      isKept = true;
      return { result, basis: this.keepSoon(read, rows, moment) };
    } finally {
      if (!isKept) read.flight?.end();
    }
  }

  private async record(read: Read): Promise<Recorded | Obstacle> {
    const { client, plan } = read;
    if (isDirect(client.client)) return Rows.record(client, () => client.send(...read.arguments));
    // Only the statement's own round trip can show that the primary answered, and only one that can be cached is changed for that.
    if (!this.plans.isCurrent(plan)) return (this.plans.analyze(plan), BYPASS.notAnalyzed);
    return client.isReplica ? this.recordOnPrimary(read) : this.recordChecked(read, client);
  }

  private async recordChecked(read: Read, client: WatchedClient): Promise<Recorded | Obstacle> {
    const route = new PrimaryRoute(client.client);
    try {
      return await Rows.record(client, () =>
        route.query(client.send.bind(client), read.unnamed, read.arguments[1]),
      );
    } catch (error) {
      // An error with a position is found before anything runs, and only the caller's own text gives the right one.
      if (error instanceof UnavailableError) return BYPASS.otherServer;
      if ((error as pg.DatabaseError).position !== undefined) return BYPASS.failed;
      throw error;
    }
  }

  /** A replica may lag by any amount, so what is kept comes from the primary. If that fails, the replica answers. */
  private async recordOnPrimary(read: Read): Promise<Recorded | Obstacle> {
    const { pool, watchers } = this.database;
    if (isExhausted(pool)) return BYPASS.noPrimary;
    const borrowed = await outsideLoads(() => pool.connect()).catch(() => undefined);
    if (!borrowed) return BYPASS.noPrimary;
    const primary = WatchedClient.watch(borrowed, watchers);
    try {
      const names = settingsOf(read).map(([name]) => name);
      const isKnown = this.sessions.isKnown(primary) && names.length === 0;
      const { key, custom = {} } =
        (isKnown ? primary.session : await this.sessions.check(primary, names)) ?? {};
      const isAlike =
        key === read.plan.session.key && names.every((name) => custom[name] === read.custom[name]);
      if (!isAlike || this.sessions.obstacleIn(primary)) return BYPASS.otherServer;
      if (!isDirect(borrowed)) return await this.recordChecked(read, primary);
      return await Rows.record(primary, () => primary.send(read.unnamed, read.arguments[1]));
    } catch {
      return BYPASS.noPrimary;
    } finally {
      outsideLoads(() => borrowed.release());
    }
  }

  /** In the next turn, by when the caller's next statement is on its way, and Postgres works beside this process. */
  private keepSoon(read: Read, rows: Rows, moment: LoadStart): Promise<Basis> {
    const mark = this.feed.now();
    const { custom } = read;
    const isOurs = () => this.sessions.isOfOurDatabase(read.client);
    const keep = (): Basis | Promise<Basis> => {
      let basis: Basis | Promise<Basis>;
      try {
        basis = isOurs() ? this.keep(read, custom, rows, moment) : refusal(BYPASS.otherServer);
      } catch (error) {
        basis = { uncacheable: `the cache failed: ${messageOf(error)}` };
      }
      read.flight?.end('uncacheable' in basis ? undefined : { rows, basis, mark });
      return basis;
    };
    return this.entries.track((this.plans.analyze(read.plan)?.done ?? nextTurn()).then(keep));
  }

  private keep(read: Read, custom: Read['custom'], rows: Rows, moment: LoadStart): Basis | Promise<Basis> {
    const { plans, entries } = this;
    const { plan, sql, values, driver, scope, skipsRedis } = read;
    const query = { plan, sql, values, custom, driver };
    if (!plans.isCurrent(plan)) return refusal(BYPASS.notAnalyzed);
    const obstacle = plans.obstacleTo(plan);
    if (obstacle && !plan.findings?.isTraceable) return refusal(obstacle);
    if (sendsRelativeTime(executionOf(query))) return refusal(BYPASS.relativeTime);
    if (obstacle || settingsOf(query).some(([, value]) => value === undefined))
      return entries.basisOf(entries.dependenciesOf(query));
    // The user has said that a method's statements repeat, so they need not show it first.
    const options = { mustNarrow: scope?.collects || scope?.maxStaleness !== undefined, skipsRedis };
    return entries.keep(read.id ?? entries.idOf(query), query, rows, moment, options);
  }
}
