import { SetupError, UnavailableError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Keys } from '../guards/key-check.js';
import type { Settings } from '../settings.js';
import { untraced } from '../postgres/awaits.js';
import type { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { Answer, KNOWN_ABSENT } from './answer.js';
import type { Basis, EntryReads } from './basis.js';
import type { Changes } from './changes.js';
import type { Definition } from './definition.js';
import { Entry } from './entry.js';
import type { Filler } from './fill.js';
import { isCalm, isServable, judge, type Verdict } from './judge.js';
import { LoaderCall } from './loader-call.js';
import type { MemoryTier } from './memory-tier.js';
import type { Counted, ReadCounts } from './read-counts.js';
import type { RedisTier } from './redis-tier.js';
import type { Found, Need, Outcome } from './request.js';
import { Failure, type Loaded, type SourceLoader } from './source-loader.js';
import { isUnavailable, StaleAnswers } from './stale-answers.js';
import type { VersionCheck } from './version-check.js';

/** Loaders that read caches deeper than this are taken to be going round in a circle. */
const DEEPEST_NESTING = 100;
const FILTERED: Found = { source: 'filtered', entry: undefined };

/** Set by the jobs that follow a cache's traffic. */
export interface Observers {
  reads?: ReadCounts;
  onDue?: (entry: Entry) => void;
  afterWarmup?: (answers: readonly Answer<unknown>[]) => Promise<unknown>;
}

/** One call of `read`. */
interface Read {
  readonly ids: readonly string[];
  /** On the elapsed clock. */
  readonly arrival: number;
  /** The load that it is a part of. */
  readonly outer: LoaderCall | undefined;
  readonly takesStale: boolean;
  readonly need: Need;
}

/**
 * The one way into a cache. This class decides what a reader may be given, by the cache's policy and
 * the state of the feed. What memory cannot give at once, it gets from the fill (`fill.ts`).
 */
export class ReadPath {
  readonly counts = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
  readonly observers: Observers = { reads: undefined, onDue: undefined, afterWarmup: undefined };
  readonly name: string;
  readonly hasScalarKeys: boolean;
  private readonly live: Need;
  private looking: { readonly ids: string[]; readonly found: Promise<unknown[]> } | undefined;
  private readonly stale: StaleAnswers;

  constructor(
    readonly definition: Definition,
    /** The name and the shape of the values. Entries are shared only within one namespace. */
    readonly namespace: string,
    readonly keys: Keys,
    readonly memory: MemoryTier,
    readonly redis: RedisTier,
    readonly source: SourceLoader,
    readonly filler: Filler,
    readonly changes: Changes,
    /** True for a key that surely has no row, as of the feed's last poll. */
    readonly excludes: ((id: string) => boolean) | undefined,
    private readonly versionCheck: VersionCheck | undefined,
    private readonly entryReads: EntryReads,
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.name = definition.name;
    this.hasScalarKeys = typeof definition.key === 'string';
    const isUsable = (entry: Entry, now?: number) => this.isUsable(entry, now);
    this.stale = new StaleAnswers({ memory, redis, changes, isUsable, feed, settings, clock });
    this.live = { lane: 'live', shortCut: excludes && ((id) => (excludes(id) ? FILTERED : undefined)) };
  }

  /** As of the feed's last poll. */
  judge(entry: Entry, now = this.clock.now()): Verdict {
    return judge(entry, this.changes.isUnchanged(entry), now, this.clock.margin);
  }

  isUsable(entry: Entry, now?: number): boolean {
    return isServable(this.judge(entry, now));
  }

  holdsUsable(id: string): boolean {
    const entry = this.memory.peek(id);
    return entry !== undefined && this.isUsable(entry);
  }

  /** A fresh entry from memory, if there is one to be had without waiting. */
  hit(id: string): Entry | undefined {
    const entry = this.find(id);
    if (entry !== undefined) this.countHit(entry);
    return entry;
  }

  /** As `hit`, but it does not count as a read until it is given to `countHit`. */
  find(id: string): Entry | undefined {
    const { clock } = this;
    const entry = this.memory.get(id);
    if (entry === undefined) return undefined;
    const arrival = clock.elapsedAtMost();
    if (!this.allowsHits(arrival)) return undefined;
    const now = arrival + clock.offset;
    // Nearly every hit: nothing has been committed since it was last judged, and no time limit is near.
    if (entry.stamp === this.feed.stamp && isCalm(entry, now + clock.margin)) return entry;
    return this.servableAt(now, entry);
  }

  /** What memory can serve as of the last poll, however old that is. Give it to `countHit` if it is used. */
  held(id: string): Entry | undefined {
    const entry = this.memory.get(id);
    return entry && this.servableAt(this.clock.now(), entry);
  }

  /** Adopts the key's record, if Redis has one that is servable as of the last poll. Never loads or rejects. */
  async lookInRedis(id: string): Promise<Entry | undefined> {
    if (!this.redis.isWorthTrying) return undefined;
    if (!this.looking) {
      const ids: string[] = [];
      const found = new Promise(setImmediate).then(() => {
        this.looking = undefined;
        return this.redis.read(ids, 'live');
      });
      this.looking = { ids, found };
    }
    const at = this.looking.ids.push(id) - 1;
    const entry = (await this.looking.found)[at];
    if (entry === 'corrupt') this.redis.discardCorrupt(id);
    if (!(entry instanceof Entry) || this.changes.mayBeOfAnotherSchema(entry) || !this.isUsable(entry))
      return undefined;
    this.memory.keep(entry, {});
    this.counts.redis++;
    this.noteRead(id, entry);
    return entry;
  }

  /** Stores what the caller loaded for itself. Throws if the codec cannot encode the value. */
  keep(id: string, loaded: Loaded): Entry {
    const entry = this.source.entryOf(id, loaded);
    this.changes.noteOwnLoad(entry);
    if (this.memory.keep(entry, {}) === entry) void this.redis.write([entry]);
    this.counts.database++;
    this.noteRead(id, entry);
    return entry;
  }

  /** Whether memory alone can answer this caller now. */
  allowsHits(arrival: number): boolean {
    return this.versionCheck === undefined && !this.needsOwnLoad() && !this.mustWaitForFeed(arrival);
  }

  /** Whether the caller has something that the loader reads, such as a tenant, and that no shared load would find. */
  private needsOwnLoad(): boolean {
    return this.source.context?.needsOwnLoad() === true;
  }

  /** The entry, or the one that follows its expiry. */
  private servableAt(now: number, entry: Entry): Entry | undefined {
    const { clock } = this;
    const verdict = this.judge(entry, now);
    if (!isServable(verdict)) return undefined;
    if (verdict === 'due') this.observers.onDue?.(entry);
    while (isSuperseded(entry, now + clock.margin)) {
      if (clock.timeUntilSurely(entry.expiresAt) > 0) return undefined;
      entry = this.memory.advance(entry);
    }
    return entry;
  }

  countHit(entry: Entry): void {
    this.counts.memory++;
    this.memory.use(entry);
    this.noteRead(entry.id, entry);
  }

  /** For hits on a body that was made from the key's entry. This tells hot detection, and `noteUses` memory. */
  noteReads(key: Counted, reads: number): void {
    this.observers.reads?.add(key, reads);
  }

  noteUses(entry: Entry, uses: number): void {
    this.memory.use(entry, uses);
  }

  /** Whether the existence filter can refuse the key without waiting. */
  refuses(id: string): boolean {
    const { excludes, clock, changes } = this;
    if (!excludes?.(id) || this.mustWaitForFeed(clock.elapsedAtMost()) || !changes.areReported) return false;
    this.counts.filtered++;
    this.noteRead(id, undefined);
    return true;
  }

  /** An answer for each id. Throws or rejects if any of them has none. */
  read(ids: readonly string[], acceptsStale: boolean): Promise<Answer<unknown>[]> {
    return untraced(() => this.readAll(ids, acceptsStale));
  }

  /** Most reads need only the fill and the answers. They take no async function, which would double their garbage. */
  private readAll(ids: readonly string[], acceptsStale: boolean): Promise<Answer<unknown>[]> {
    const arrival = this.clock.elapsedAtMost();
    const outer = LoaderCall.current;
    // What a loader builds from a stale answer would pass for fresh.
    const takesStale = acceptsStale && !outer && !this.versionCheck;
    const read = { ids, arrival, outer, takesStale, need: outer ? this.nestedIn(outer) : this.live };
    const isUsual = this.allowsHits(arrival) && this.changes.areReported;
    return (isUsual ? this.filler.fill(ids, read.need).all() : this.checkAndFill(read)).then((outcomes) => {
      const now = this.latestTimeAt(arrival);
      const areFinal = outcomes && !this.needsOwnLoad() && outcomes.every((one) => isFinal(one, now));
      return areFinal ? this.answers(ids, outcomes as Found[], now) : this.mend(read, outcomes);
    });
  }

  /** Waits for the feed or for the versions first. Gives nothing to a caller who needs a load of its own. */
  private async checkAndFill({ ids, arrival, takesStale, need }: Read): Promise<Outcome[] | undefined> {
    const { feed, versionCheck } = this;
    const loadsBefore = this.filler.loads;
    let isFeedDown = false;
    if (this.mustWaitForFeed(arrival)) {
      if (this.definition.policy === 'event') isFeedDown = !(await feed.becomeCurrent(takesStale));
      else await feed.waitBriefly();
    }
    if (versionCheck) need = { ...need, ...(await versionCheck.needFor(ids, need.lane)) };
    else if (!this.changes.areReported) need = { ...need, mustLoad: true, shortCut: undefined };
    if (this.needsOwnLoad()) return undefined;
    if (isFeedDown) return this.fillWithoutFeed(ids, { ...need, loadsBefore }, takesStale);
    return this.filler.fill(ids, need).all();
  }

  /** For outcomes that cannot be answered as they are. */
  private async mend({ ids, arrival, outer, takesStale, need }: Read, outcomes: Outcome[] | undefined) {
    if (takesStale && outcomes?.some(isUnavailable)) await this.stale.fillIn(ids, outcomes);
    // Asked again, since that load may have been the first to show what the loader reads.
    if (!outcomes || this.needsOwnLoad()) {
      const loaded = await this.source.loadForCaller(ids, need.depth ?? 0);
      outcomes = loaded.map((one) => (one instanceof Failure ? one : { source: 'database', entry: one }));
    }

    const failure = outcomes.find((outcome) => outcome instanceof Failure);
    if (failure) {
      // The outer loader may catch the error, and make do without the value.
      outer?.doNotKeep();
      this.counts.unavailable += outcomes.filter(isUnavailable).length;
      throw failure.error;
    }

    const now = this.latestTimeAt(arrival);
    let found = outcomes as Found[];
    while (found.some((one) => needsAdvance(one, now))) found = await this.advance(found, now);
    return this.answers(ids, found, now);
  }

  private latestTimeAt(arrival: number): number {
    return arrival + this.clock.offset + this.clock.margin;
  }

  /** So close to an expiry that Postgres's clock could be on either side, the answer waits until it is surely past. */
  private async advance(found: readonly Found[], now: number): Promise<Found[]> {
    const due = found.filter((one) => needsAdvance(one, now));
    const doubt = this.clock.timeUntilSurely(
      due.reduce((last, { entry }) => Math.max(last, entry.expiresAt), 0),
    );
    if (doubt > 0) await this.clock.sleep(Math.min(doubt, this.settings.maxStaleness) + 1);
    return found.map((one) =>
      needsAdvance(one, now) ? { ...one, entry: this.memory.advance(one.entry) } : one,
    );
  }

  /** The other policies can do without the feed, but it brings their explicit invalidations. */
  private mustWaitForFeed(arrival: number): boolean {
    return this.definition.policy === 'event'
      ? !this.feed.isCurrent(arrival)
      : this.feed.isWorthWaitingFor(arrival);
  }

  private nestedIn({ depth, definition, source }: LoaderCall): Need {
    source.waitsForCaches = true;
    if (depth < DEEPEST_NESTING) return { ...this.live, lane: 'nested', depth: depth + 1 };
    throw new SetupError(
      `Cache "${definition.name}" reads cache "${this.name}" from ${depth} loads deep. An entry probably depends on itself.`,
    );
  }

  /** Only a load of our own can be known to be fresh. Postgres is probably down too, and a reader should hear that soon. */
  private async fillWithoutFeed(ids: readonly string[], need: Need, takesStale: boolean): Promise<Outcome[]> {
    const shortCut = takesStale ? (id: string) => this.stale.ifUsable(id) : undefined;
    const request = this.filler.fill(ids, { ...need, mustLoad: true, shortCut });
    const giveUp = () => new UnavailableError('Postgres is out of reach.');
    await withDeadline(this.clock, this.settings.database.timeout / 4, request.all(), giveUp).catch(
      (error: unknown) => ids.forEach((_, index) => request.set(index, new Failure(error))),
    );
    return request.values;
  }

  private answers(ids: readonly string[], found: readonly Found[], now: number): Answer<unknown>[] {
    return found.map((one, at) => this.answer(ids[at] as string, one, now));
  }

  private answer(id: string, { source, entry }: Found, now: number): Answer<unknown> {
    this.counts[source]++;
    this.noteRead(id, entry);
    if (source === 'stale')
      this.entryReads.currentCollector()?.add({ uncacheable: 'it read a stale answer.' });
    if (source === 'filtered') return KNOWN_ABSENT;
    if (entry === undefined) return new Answer(source, KNOWN_ABSENT.content);
    // The read that brought an entry in says nothing yet about whether it will be read again.
    if (source === 'memory') this.memory.use(entry);
    if (source === 'memory' && !isCalm(entry, now) && now >= entry.dueAt) this.observers.onDue?.(entry);
    return new Answer(source, entry, this);
  }

  private noteRead(id: string, entry: Entry | undefined): void {
    if (entry) this.observers.reads?.add(entry);
    LoaderCall.current?.noteCacheRead(this.namespace, id, entry, this.versionCheck === undefined);
    this.entryReads.currentCollector()?.add(this.basisOf(id, entry));
  }

  private basisOf(id: string, entry: Entry | undefined): Basis {
    if (this.versionCheck || entry?.isKept === false)
      return { uncacheable: `it reads "${this.name}", whose changes the feed does not report.` };
    const expiresAt = entry && Math.min(entry.endsAt, entry.expiresAt);
    return { dependencies: this.changes.dependenciesOf(id, entry), expiresAt };
  }
}

const isSuperseded = (entry: Entry, now: number) =>
  !isCalm(entry, now) && now >= entry.expiresAt && entry.hasSuccessor;

const needsAdvance = (found: Found, now: number): found is Found & { entry: Entry } =>
  found.entry !== undefined && isSuperseded(found.entry, now);

const isFinal = (outcome: Outcome, now: number) =>
  !(outcome instanceof Failure || needsAdvance(outcome, now));
