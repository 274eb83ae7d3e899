import { Injectable } from '@nestjs/common';
import type { Basis } from '../cache/basis.js';
import type { Entry } from '../cache/entry.js';
import type { Obstacle } from '../dependencies/obstacles.js';
import { Feed } from '../freshness/feed.js';
import { OwnWrites } from '../freshness/own-writes.js';
import type { Session } from '../postgres/session.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { BYPASS } from './bypasses.js';
import { CallerFlight, type Landing } from './caller-flight.js';
import { type Plan, Plans } from './plans.js';
import { QueryEntries } from './query-entries.js';
import { Read } from './read.js';
import { Replay } from './replay.js';
import type { Rows } from './rows.js';
import { Sessions } from './sessions.js';

/** After so many, a shape is analyzed only when it comes a second time, so that endless new ones cost Postgres nothing. */
const FIRST_SIGHT_ANALYSES = 1_000;

/** Rows to answer with, a reason to send the statement as it is, or leave to load it and keep the rows. */
export type Step = Landing | Obstacle | 'load';

/** Decides how each read is answered. It sends nothing but a check of the session. */
@Injectable()
export class Finder {
  private readonly flights = new Map<string, CallerFlight>();
  private firstSights = 0;

  constructor(
    private readonly sessions: Sessions,
    private readonly plans: Plans,
    private readonly entries: QueryEntries,
    private readonly replay: Replay,
    private readonly ownWrites: OwnWrites,
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** A promise only if there is something to wait for, which for most hits there is not. */
  find(read: Read): Step | Promise<Step> {
    const { sessions } = this;
    const { client } = read;
    if (sessions.isKnown(client)) return this.findInSession(read);
    const likely = client.session && this.likelyObstacle(read, client.session);
    if (likely) return likely;
    // The poll that a hit will need goes out beside the check.
    if (!this.isRecentEnough(read)) void this.feed.pollSince(read.mark);
    return sessions.check(client).then(() => this.findInSession(read));
  }

  /** As `find`, for a read that goes to Postgres whatever is held. It gives the read its plan and id, and waits for no analysis. */
  async identify(read: Read): Promise<Obstacle | undefined> {
    const { sessions, plans } = this;
    const { client } = read;
    if (!sessions.isKnown(client)) await sessions.check(client);
    const inSession = sessions.obstacleIn(client);
    if (inSession) return inSession;
    const plan = (read.plan = plans.of(read.sql, client.session as Session, read.scope?.functions));
    plans.analyze(plan);
    if (!plan.findings || !plans.isCurrent(plan)) return BYPASS.notAnalyzed;
    if (plan.findings.obstacle) return plan.findings.obstacle;
    if (!sessions.isOfOurDatabase(client)) return BYPASS.otherServer;
    if (lacksSettings(read)) await sessions.check(client, plan.findings.analysis.settings);
    read.id = this.entries.idOf(read);
    return undefined;
  }

  private findInSession(read: Read): Step | Promise<Step> {
    const { plans } = this;
    const { client, scope } = read;
    const inSession = this.sessions.obstacleIn(client);
    if (inSession) return inSession;
    const plan = (read.plan = plans.of(read.sql, client.session as Session, scope?.functions));
    if (plans.isCurrent(plan) || this.holdsEntry(read)) return this.findByPlan(read);
    // Outside a method, the first caller has its rows before anything is worked out.
    const isFirstSight = !plan.wasSeen;
    plan.wasSeen = true;
    if (isFirstSight && !scope && !this.settings.install)
      return ++this.firstSights <= FIRST_SIGHT_ANALYSES ? 'load' : BYPASS.notAnalyzed;
    const analyzed = plans.analyze(plan)?.doneOrLate;
    return (
      analyzed?.then(() => (plans.isCurrent(plan) ? this.findByPlan(read) : BYPASS.notAnalyzed)) ??
      BYPASS.notAnalyzed
    );
  }

  private findByPlan(read: Read): Step | Promise<Step> {
    const { sessions } = this;
    const { client, plan, scope } = read;
    const { findings } = plan;
    const obstacle =
      this.plans.obstacleTo(plan) ?? (sessions.isOfOurDatabase(client) ? undefined : BYPASS.otherServer);
    if (obstacle)
      return scope?.collects && obstacle === findings?.obstacle && findings.isTraceable ? 'load' : obstacle;
    if (!lacksSettings(read)) return this.findById(read);
    const checked = sessions.check(client, findings?.analysis.settings);
    return checked.then(() => (lacksSettings(read) ? BYPASS.tooLarge : this.findById(read)));
  }

  private findById(read: Read): Step | Promise<Step> {
    const id = (read.id = this.entries.idOf(read));
    const entry = this.entries.held(id);
    if (entry && this.isRecentEnough(read)) return this.hit(read, entry);
    const { keeping } = read.plan.odds;
    const isHopeless =
      !entry && keeping.isSpent && !read.scope?.collects && !this.flights.has(id) && !keeping.spend();
    return isHopeless ? BYPASS.seldomHits : this.findRows(read, id);
  }

  /**
   * A load that is already running may have read a row before a change that this read must see. The next one
   * cannot have, so even a row under constant writes is answered within two loads.
   */
  private async findRows(read: Read, id: string): Promise<Step> {
    const { entries, feed, flights } = this;
    const { odds, findings } = read.plan;
    let fromRedis: Entry | undefined;
    if (!entries.held(id) && !flights.has(id) && entries.path.redis.isWorthTrying) {
      read.skipsRedis = !odds.redis.spend();
      if (!read.skipsRedis) fromRedis = await entries.path.lookInRedis(id);
      if (fromRedis) entries.arrivals.set(fromRedis, feed.now());
      if (fromRedis) odds.redis.earn();
    }
    for (let joins = 0; joins < 2; joins++) {
      // A method's load waits too, so that its stamp is after the process's own writes, and it can be kept.
      // So does a read that would share a load, to hear of DDL first.
      const mayUsePoll =
        entries.held(id) !== undefined ||
        ((read.scope !== undefined || flights.has(id)) && !this.isFeedCurrent());
      if (mayUsePoll && !this.isRecentEnough(read) && !(await feed.pollSince(this.markOf(read))))
        return BYPASS.feedDown;
      const entry = entries.held(id);
      // It may have come during the wait for a poll that it needs too.
      if (entry && this.isRecentEnough(read, true)) return this.hit(read, entry, entry !== fromRedis);
      if (read.plan.findings !== findings || !this.plans.isCurrent(read.plan)) return loadAlone(read);
      const flight = flights.get(id);
      if (!flight) break;
      const landing = await flight.wait(this.clock, odds.usualTime);
      if (!landing) return loadAlone(read);
      if (flight.number > read.number) return this.hit(read, landing);
    }
    if (!odds.keeping.isSpent) odds.keeping.spend();
    read.flight = new CallerFlight(id, Read.nextNumber(), flights);
    return 'load';
  }

  private hit(read: Read, found: Entry | Landing, isFromMemory = true): Landing {
    const { entries } = this;
    read.plan.odds.noteHit();
    this.replay.noteHit(read.id as string, read);
    if ('mark' in found) return found;
    if (isFromMemory) entries.countHit(found);
    const rows = found.decoded as Rows;
    const narrowed = rows.needsLookUp ? entries.narrow(found, read, rows) : undefined;
    if (!read.scope) return { rows, basis: NOT_ASKED, mark: -1 };
    const basis = narrowed ?? (read.scope.collects ? { dependencies: found.dependencies } : NOT_ASKED);
    return { rows, basis, mark: entries.arrivals.get(found) ?? -1 };
  }

  /** A check costs as much as a small statement, so by the session as it last was: is there any point? */
  private likelyObstacle(read: Read, session: Session): Obstacle | undefined {
    const plan = this.plans.of(read.sql, session, read.scope?.functions);
    if (!plan.findings || !this.plans.isCurrent(plan) || read.scope?.collects) return undefined;
    if (!read.scope && this.ownWrites.hasJustWritten(read.client, plan.findings.tables))
      return BYPASS.afterWrite;
    const isHopeless = plan.odds.keeping.isSpent && !plan.odds.keeping.spend();
    return this.plans.obstacleTo(plan) ?? (isHopeless ? BYPASS.seldomHits : undefined);
  }

  private holdsEntry(read: Read & { plan: Plan }): boolean {
    if (!read.plan.findings || read.plan.findings.obstacle || lacksSettings(read)) return false;
    return this.entries.held(this.entries.idOf(read)) !== undefined;
  }

  private isFeedCurrent(): boolean {
    return this.feed.isCurrent(this.clock.elapsedAtMost());
  }

  /** Whether what the last poll showed is enough for this read. */
  private isRecentEnough(read: Read, hasWaited = false): boolean {
    const { feed } = this;
    if (hasWaited && feed.hasPolledSince(read.mark)) return true;
    return this.isFeedCurrent() && feed.hasPolledSince(this.markOf(read));
  }

  /** An exact read needs a poll that began after it was issued, and a method's one that began after all it has seen. */
  private markOf({ maxStaleness, mark, scope }: Read): number {
    const isTighter =
      maxStaleness < this.settings.maxStaleness && (maxStaleness === 0 || this.feed.lag > maxStaleness);
    return isTighter ? mark : Math.min(scope?.seen.mark ?? -1, mark);
  }
}

/** After DDL, such as a new policy, its id may lack a setting. So nobody shares its load, which is named when it is kept. */
function loadAlone(read: Read): Step {
  read.id = undefined;
  return 'load';
}

const NOT_ASKED: Basis = { uncacheable: 'nobody asked what it depends on.' };

const lacksSettings = ({ plan, custom }: Read) =>
  plan.findings?.analysis.settings.some((name) => custom[name] === undefined);
