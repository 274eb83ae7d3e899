import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { ContextReads, listeningOnly } from '../context/context-reads.js';
import { watchingOtherContexts } from '../context/other-contexts.js';
import { input, type Obstacle } from '../dependencies/obstacles.js';
import type { Feed } from '../freshness/feed.js';
import { aside, outsideScopes } from '../postgres/call-scope.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Storage } from '../postgres/load.js';
import { BYPASS } from '../queries/bypasses.js';
import { CallerFlight } from '../queries/caller-flight.js';
import { Credit } from '../queries/odds.js';
import type { LoadStart, QueryEntries } from '../queries/query-entries.js';
import { QueryScope } from '../queries/query-scope.js';
import { count, type Usage } from '../queries/savings.js';
import type { Clock } from '../time/clock.js';
import { NotDataError, Original } from './copy.js';
import type { MethodDefinition } from './definition.js';
import { type Grounds, KeptRun, USES_CONTEXT } from './kept-run.js';
import type { MethodRunner } from './method-runner.js';

/** One call, as its caller made it. */
export interface Call {
  readonly args: unknown[];
  /** What the result depends on: the arguments, or what `key` makes of them. */
  readonly keyParts: () => readonly unknown[];
  readonly run: () => unknown;
}

/** A result as an entry holds it. */
export interface Kept {
  readonly original: Original;
  /** What its statements took of Postgres. */
  readonly milliseconds: number;
  /** The feed's mark for when it came, since it may be newer than the last poll. */
  readonly mark: number;
}

/** Where the two policies differ. */
export interface ResultStore {
  /** Throws `NotDataError`. */
  idOf(call: Call): string;
  keep(id: string, kept: Kept, grounds: Grounds & LoadStart, isPrivate: boolean): void;
}

interface Parts {
  readonly definition: MethodDefinition;
  readonly path: ReadPath;
  readonly store: ResultStore;
  readonly runner: MethodRunner;
  readonly context: ContextReads | undefined;
  readonly namesTables: boolean;
  readonly usage: Usage;
  readonly entries: QueryEntries;
  readonly feed: Feed;
  readonly clock: Clock;
}

/** A source that is elsewhere may be slow, and a wait for it holds no connection. */
const USUAL_TIME_ELSEWHERE = 5_000;
const NOT_KEPT: Obstacle = { kind: 'passing', reason: 'the call that it waited for was not kept.' };

/** The results of one method that was given a lifetime. What cannot be kept falls back to cached queries. */
export class KeptResults {
  private readonly followsRows: boolean;
  private readonly flights = new Map<string, CallerFlight<{ error?: unknown }>>();
  /** Spent by each result that cannot be kept, since the nets slow every promise while they watch. */
  private readonly credit = new Credit(200, 16);
  private lastObstacle: Obstacle | undefined;
  private usualTime: number;

  constructor(private readonly parts: Parts) {
    this.followsRows = parts.definition.policy === 'event';
    this.usualTime = this.followsRows ? 0 : USUAL_TIME_ELSEWHERE;
  }

  answer(call: Call): Promise<unknown> {
    const { store, context, runner, path } = this.parts;
    let id: string;
    try {
      id = store.idOf(call);
    } catch (error) {
      const fault =
        error instanceof NotDataError
          ? `its key holds ${error.message}. Give it a \`key\` of plain data.`
          : 'its `key` threw.';
      return runner.run(call.run, input(fault));
    }
    if (context?.areSetHere()) return runner.run(call.run, USES_CONTEXT);
    const mark = this.markToWaitFor();
    const entry = mark === undefined ? path.held(id) : undefined;
    return entry ? Promise.resolve(this.hit(entry)) : this.miss(id, call, mark);
  }

  /** `undefined` if the last poll is enough for this caller. */
  private markToWaitFor(): number | undefined {
    const { feed, clock, definition } = this.parts;
    const isCurrent = feed.isCurrent(clock.elapsedAtMost());
    // The other policy can do without the feed, which only brings it invalidations.
    if (!this.followsRows) return isCurrent || feed.isSlowOrDown ? undefined : -1;
    const scope = QueryScope.current;
    const mark =
      definition.maxStaleness === 0 || scope?.maxStaleness === 0 ? feed.now() : (scope?.seen.mark ?? -1);
    return isCurrent && feed.hasPolledSince(mark) ? undefined : mark;
  }

  private hit(entry: Entry, isFromMemory = true): unknown {
    const { path, usage } = this.parts;
    if (isFromMemory) path.countHit(entry);
    const { original, milliseconds, mark } = entry.decoded as Kept;
    count(usage, 'hit', undefined);
    usage.savedMs += milliseconds;
    QueryScope.current?.see(mark);
    return original.copy();
  }

  private async miss(id: string, call: Call, mark: number | undefined): Promise<unknown> {
    const { path, runner, context, feed, clock } = this.parts;
    if (mark !== undefined && !(await aside(async () => feed.pollSince(mark))) && this.followsRows)
      return runner.run(call.run, BYPASS.feedDown);
    if (path.redis.isWorthTrying && !path.held(id) && !this.flights.has(id)) {
      const found = await aside(() => path.lookInRedis(id));
      if (found) return this.hit(found, false);
    }
    for (let joins = 0; ; joins++) {
      const entry = path.held(id);
      if (entry) return this.hit(entry);
      const flight = this.flights.get(id);
      if (!flight || joins === 2) return this.runAndKeep(id, call);
      const landing = await aside(async () => flight.wait(clock, this.usualTime));
      // That run may have been the first to show what the method reads.
      if (context?.areSetHere()) return runner.run(call.run, USES_CONTEXT);
      if (!landing) return runner.run(call.run, NOT_KEPT);
      if ('error' in landing) throw landing.error;
    }
  }

  private async runAndKeep(id: string, call: Call): Promise<unknown> {
    const { runner, context, namesTables, entries, usage, feed, clock } = this.parts;
    const { followsRows, lastObstacle } = this;
    if (lastObstacle && this.credit.isSpent && !this.credit.spend())
      return runner.run(call.run, lastObstacle);
    // Nobody should wait for a run that is likely to be for its own caller alone.
    let flight = lastObstacle ? undefined : new CallerFlight(id, 0, this.flights);
    const run = new KeptRun({
      runner,
      followsRows,
      namesTables,
      context,
      isInKey: (storage) => isReadBy(call, storage),
    });
    const [moment, startedAt] = [entries.now(), clock.elapsed()];
    const outer = QueryScope.current;
    let value: unknown;
    try {
      // To a method around it, one with `policy: 'ttl'` is only an entry with a lifetime.
      value = await (followsRows ? run.run(call.run) : outsideScopes(() => run.run(call.run)));
    } catch (error) {
      count(usage, run.obstacle ? 'bypass' : 'miss', run.obstacle);
      // Those who waited can repeat cached statements at no cost, but not a call to a source that is failing.
      flight?.end(followsRows || run.obstacle ? undefined : { error });
      throw error;
    }
    if (followsRows) this.usualTime = clock.elapsed() - startedAt;
    outer?.add({ dependencies: [], expiresAt: moment.loadedAt + this.parts.definition.ttl });

    const original = run.obstacle ?? originalOf(value);
    const mark = feed.now();
    flight ??= new CallerFlight(id, 0, this.flights);
    const finish = (grounds: Grounds | Obstacle) => {
      if ('reason' in grounds) this.refuse(grounds);
      else
        this.keep(
          id,
          { original: original as Original, milliseconds: run.milliseconds, mark },
          { ...grounds, ...moment },
        );
      flight?.end('reason' in grounds ? undefined : {});
    };
    if (!(original instanceof Original)) finish(original);
    else if (followsRows) void entries.track(outsideLoads(() => run.grounds().then(finish)));
    else finish(run.names);
    if (!followsRows && !(original instanceof Original)) outer?.add({ uncacheable: original.reason });
    return value;
  }

  private keep(id: string, kept: Kept, grounds: Grounds & LoadStart): void {
    const { store, context, usage } = this.parts;
    // An instance that has not run the method would not know which callers it is wrong for.
    store.keep(id, kept, grounds, context?.isEmpty === false);
    count(usage, 'miss', undefined);
    this.credit.earn();
    this.lastObstacle = undefined;
  }

  private refuse(obstacle: Obstacle): void {
    count(this.parts.usage, 'bypass', obstacle);
    this.parts.runner.warn(obstacle, 'keeps no result');
    if (obstacle.kind === 'passing' || obstacle === USES_CONTEXT) return;
    this.credit.spend();
    this.lastObstacle = obstacle;
  }
}

function originalOf(value: unknown): Original | Obstacle {
  try {
    return new Original(value);
  } catch (error) {
    return input(
      `its result ${error instanceof NotDataError ? `holds ${error.message}` : 'cannot be copied'}. Return plain data.`,
    );
  }
}

/** A context that the key reads is one that the user has accounted for. */
function isReadBy(call: Call, storage: Storage): boolean {
  let isRead = false;
  try {
    listeningOnly(
      (read) => (isRead ||= read === storage),
      () => watchingOtherContexts(() => call.keyParts()),
    );
  } catch {
    // It read what it read before it threw.
  }
  return isRead;
}
