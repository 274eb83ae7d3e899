import { Injectable, Logger } from '@nestjs/common';
import type pg from 'pg';
import type { Generalized } from '../dependencies/generalize.js';
import type { Obstacle } from '../dependencies/obstacles.js';
import { Statements, TOO_LONG } from '../dependencies/statements.js';
import { messageOf } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { type Switch, Switches } from '../freshness/switches.js';
import { countWaits, outsideScopes } from '../postgres/call-scope.js';
import type { QueryConfig } from '../postgres/checkout.js';
import { isOutage } from '../postgres/outage.js';
import { type StatementCache, textOf, type WatchedClient } from '../postgres/watched-client.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { BYPASS } from './bypasses.js';
import { Finder, type Step } from './finder.js';
import type { Landing } from './caller-flight.js';
import { QueryEntries } from './query-entries.js';
import { QueryLoader } from './query-loader.js';
import { QueryObserver } from './query-observer.js';
import { type Outcome, QueryScope } from './query-scope.js';
import { Read } from './read.js';
import { QUERIES } from './replay.js';
import { Savings } from './savings.js';
import { Sessions } from './sessions.js';

/** How a statement was answered. */
export type Answered = Pick<Outcome, 'kind' | 'obstacle' | 'basis'> & {
  readonly result: pg.QueryResult;
  /** Set if it was not sent: what it would have taken. */
  readonly saved?: number;
};

/**
 * Answers the application's SELECTs from memory where it can, and sends all else on as it is.
 *
 *     is it one plain read? → its session → its plan → memory, Redis or another's load → its own load → keep
 */
@Injectable()
export class QueryCache implements StatementCache {
  private readonly switch: Switch;
  /** Outside methods. `undefined` if only their statements are cached. */
  private readonly maxStaleness: number | undefined;
  private lastFault: string | undefined;

  constructor(
    private readonly statements: Statements,
    private readonly finder: Finder,
    private readonly loader: QueryLoader,
    private readonly observer: QueryObserver,
    private readonly sessions: Sessions,
    private readonly entries: QueryEntries,
    private readonly savings: Savings,
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
    switches: Switches,
  ) {
    this.switch = switches.of(QUERIES);
    this.maxStaleness = settings.queries?.maxStaleness;
  }

  answer(client: WatchedClient, config: QueryConfig, values: unknown[] | undefined): Promise<pg.QueryResult> {
    const scope = QueryScope.current;
    if (!scope && this.maxStaleness === undefined) return client.send(config, values);
    return outsideScopes(() => {
      const text = textOf(config);
      const sql = typeof text === 'string' ? this.statements.generalize(text) : undefined;
      const read = this.readOf(client, config, values, sql, scope);
      if (!scope && !sql?.shape.isOneRead) return client.send(config, values);
      if (!(read instanceof Read))
        return this.report(text, sql, scope, () => pass(client.send(config, values), read));
      const step = this.find(read);
      if (isHit(step)) return this.answerAtOnce(text, read, step);
      if (isObstacle(step))
        return this.report(text, sql, scope, () => pass(client.send(...read.arguments), step));
      return client.hold(() => this.report(text, sql, scope, () => this.resolve(read, step)));
    });
  }

  noteCursor(sql: string | undefined): void {
    const scope = QueryScope.current;
    scope?.report({
      sql,
      isRead: true,
      kind: 'bypass',
      wasSent: true,
      milliseconds: 0,
      obstacle: BYPASS.cursor,
    });
  }

  private readOf(
    client: WatchedClient,
    config: QueryConfig,
    values: unknown[] | undefined,
    sql: Generalized | undefined,
    scope: QueryScope | undefined,
  ): Read | Obstacle {
    const { feed } = this;
    const { status, isOpen } = client.driver;
    // A scope may be another application's, where two run in one process.
    const maxStaleness = this.entries.path && (scope?.maxStaleness ?? this.maxStaleness);
    if (!sql) return textOf(config) ? TOO_LONG : BYPASS.cursor;
    if (!sql.shape.isOneRead) return BYPASS.notARead;
    if (status === 'T' || status === 'E') return BYPASS.inTransaction;
    if (maxStaleness === undefined) return BYPASS.notAsked;
    // This tells the feed that there is traffic, so it goes on polling, and hears when the switch is turned on.
    if (!feed.isCurrent(this.clock.elapsedAtMost()) && feed.failure !== undefined) return BYPASS.feedDown;
    if (this.switch.isOff || scope?.isUncached) return BYPASS.switchedOff;
    if (!Read.isPlain(client, config, values)) return BYPASS.cursor;
    // A hit would leave the name unprepared, and pg lets a later call give the name alone.
    const isUnprepared =
      typeof config !== 'string' && config.name && client.prepared.get(config.name) !== config.text;
    if (client.isBusy || isUnprepared || !isOpen) return BYPASS.queued;
    try {
      return new Read(client, config, values, sql, scope, maxStaleness, feed.now());
    } catch {
      // pg will refuse the same value, in its own way.
      return BYPASS.failed;
    }
  }

  /** Gives nothing for a read that is only observed. */
  private find(read: Read): Step | Promise<Step | undefined> {
    try {
      const step = this.settings.queries?.isObserving ? this.finder.identify(read) : this.finder.find(read);
      return step instanceof Promise ? step.catch((error: unknown) => this.noteFault(error)) : step;
    } catch (error) {
      return this.noteFault(error);
    }
  }

  /** It rejects only if one of the application's type parsers throws. */
  private async answerAtOnce(
    text: string | undefined,
    read: Read,
    landing: Landing,
  ): Promise<pg.QueryResult> {
    const answered = this.serve(read, landing);
    this.count(text, read.sql, read.scope, answered, answered.saved ?? 0);
    return answered.result;
  }

  private serve(read: Read, { rows, basis, mark }: Landing): Answered {
    const { client } = read;
    read.scope?.see(mark);
    const result = rows.toResult(client.client, this.sessions.classesOf(client), read.options);
    return {
      result,
      kind: 'hit',
      saved: read.plan.odds.saving(rows.milliseconds),
      basis: this.forScope(read, basis),
    };
  }

  private async resolve(read: Read, found: ReturnType<QueryCache['find']>): Promise<Answered> {
    const { client } = read;
    const step = found instanceof Promise ? await found : found;
    if (step === undefined) return this.observer.run(read);
    if (isHit(step)) return this.serve(read, step);
    const loaded = step === 'load' ? await this.loader.load(read) : step;
    if ('reason' in loaded) return pass(client.send(...read.arguments), loaded);
    const { result, obstacle, basis } = loaded;
    return { result, obstacle, kind: obstacle ? 'bypass' : 'miss', basis: this.forScope(read, basis) };
  }

  /** A statement's key has the settings that it reads, but a method's key does not. */
  private forScope({ scope, plan }: Read, basis: Outcome['basis']): Outcome['basis'] {
    if (!scope?.collects) return undefined;
    const reads =
      plan.findings?.analysis.settings.length && !Object.hasOwn(plan.functions, 'current_setting');
    return reads ? { uncacheable: BYPASS.readsSetting.reason } : basis;
  }

  private async report(
    text: string | undefined,
    sql: Generalized | undefined,
    scope: QueryScope | undefined,
    answer: () => Promise<Answered>,
  ): Promise<pg.QueryResult> {
    const startedAt = performance.now();
    let answered: Answered | undefined;
    countWaits(scope, 1);
    try {
      return (answered = await answer()).result;
    } finally {
      countWaits(scope, -1);
      this.count(text, sql, scope, answered ?? FAILED, answered?.saved ?? performance.now() - startedAt);
    }
  }

  private count(
    text: string | undefined,
    sql: Generalized | undefined,
    scope: QueryScope | undefined,
    { kind, obstacle, basis, saved }: Omit<Answered, 'result'>,
    milliseconds: number,
  ): void {
    const isRead = sql?.shape.isOneRead ?? false;
    const outcome = { sql: text, isRead, kind, wasSent: saved === undefined, milliseconds, obstacle, basis };
    if (sql && isRead) this.savings.noteStatement(sql.shape, outcome);
    if (outcome.wasSent) scope?.see(this.feed.now());
    scope?.report(outcome);
  }

  private noteFault(error: unknown): Obstacle {
    const fault = messageOf(error);
    // The statement itself is about to meet the same outage, or the same failed transaction.
    const isOurs = !isOutage(error) && (error as pg.DatabaseError).severity === undefined;
    if (isOurs && fault !== this.lastFault)
      new Logger('Preheat').warn(`A query went to Postgres, since the cache failed: ${fault}`);
    this.lastFault = fault;
    return BYPASS.ownFault;
  }
}

const isHit = (step: Step | Promise<unknown>): step is Landing => step !== 'load' && 'rows' in step;

const isObstacle = (step: Step | Promise<unknown>): step is Obstacle => step !== 'load' && 'reason' in step;

const FAILED = { kind: 'bypass', obstacle: BYPASS.failed } as const;

const pass = async (sent: Promise<pg.QueryResult>, obstacle: Obstacle): Promise<Answered> => ({
  result: await sent,
  kind: 'bypass',
  obstacle,
});
