import { AsyncResource } from 'node:async_hooks';
import { SetupError } from '../errors.js';
import type { Switch } from '../freshness/switches.js';
import type { Keys } from '../guards/key-check.js';
import { currentScope, aside } from '../postgres/call-scope.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import { Answer, KNOWN_ABSENT } from './answer.js';
import type { Basis, Collector, EntryReads } from './basis.js';
import type { Definition } from './definition.js';
import type { EntryMaker, Loaded } from './entry-maker.js';
import type { Entry } from './entry.js';
import type { Filler, FillOptions } from './fill.js';
import { isServable, type Judge } from './judge.js';
import { LoaderCall } from './loader-call.js';
import type { MemoryTier } from './memory-tier.js';
import { Failure, type Found, type Outcome } from './outcome.js';
import type { ReadPolicy } from './policies.js';
import type { ReadCounts } from './read-counts.js';
import type { RedisTier } from './redis-tier.js';
import type { SourceLoader } from './source-loader.js';
import { isUnavailable, type StaleAnswers } from './stale-answers.js';

/** Loaders that read caches deeper than this are taken to be going round in a circle. */
const DEEPEST_NESTING = 100;
const FILTERED: Found = { source: 'filtered', entry: undefined };

/** Set by the jobs that follow a cache's traffic. */
export interface Observers {
  reads?: ReadCounts;
  onDue?: (entry: Entry) => void;
  afterWarmup?: (answers: readonly Answer<unknown>[]) => Promise<unknown>;
}

interface OwnLoad extends Loaded {
  /** It is an earlier load with another basis, and is not counted. */
  readonly isRevision?: boolean;
  /** The caller will write it to Redis later, if at all. */
  readonly skipsRedis?: boolean;
}

interface Parts {
  readonly definition: Definition;
  readonly keys: Keys;
  readonly policy: ReadPolicy;
  readonly judge: Judge;
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly filler: Filler;
  readonly source: SourceLoader;
  readonly maker: EntryMaker;
  readonly stale: StaleAnswers;
  /** True for a key that surely has no row, as of the feed's last poll. */
  readonly excludes: ((id: string) => boolean) | undefined;
  readonly switch: Switch;
  readonly entryReads: EntryReads;
  readonly settings: Settings;
  readonly clock: Clock;
}

/** The one way into a cache. What memory cannot give at once, its policy gets from the fill. */
export class ReadPath {
  readonly counts = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
  readonly observers: Observers = { reads: undefined, onDue: undefined, afterWarmup: undefined };
  readonly name: string;
  readonly definition: Definition;
  readonly keys: Keys;
  readonly judge: Judge;
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly filler: Filler;
  readonly source: SourceLoader;
  readonly excludes: Parts['excludes'];
  private readonly live: FillOptions;

  constructor(private readonly parts: Parts) {
    const { definition, excludes } = parts;
    ({ keys: this.keys, judge: this.judge, filler: this.filler } = parts);
    ({ memory: this.memory, redis: this.redis, source: this.source } = parts);
    [this.name, this.definition, this.excludes] = [definition.name, definition, excludes];
    this.live = { priority: 'live', shortCut: excludes && ((id) => (excludes(id) ? FILTERED : undefined)) };
  }

  get isOff(): boolean {
    return this.parts.switch.isOff;
  }

  /** Whether memory alone can answer this caller now. */
  allowsHits(arrival: number): boolean {
    return this.parts.policy.allowsHits(arrival) && !this.isOff && !this.needsOwnLoad();
  }

  /** A fresh entry, if there is one to be had without waiting. It counts as a read once it is given to `countHit`. */
  find(id: string): Entry | undefined {
    const entry = this.memory.get(id);
    if (entry === undefined) return undefined;
    const { clock } = this.parts;
    const arrival = clock.elapsedAtMost();
    return this.allowsHits(arrival) ? this.servableAt(arrival + clock.offset, entry) : undefined;
  }

  /** Where `find` gives nothing because the feed is slow or down: what `read` would give at once, marked stale. */
  findStale(id: string): Entry | undefined {
    const { policy, stale } = this.parts;
    const entry = policy.prefersStale && !LoaderCall.current && !this.needsOwnLoad() && this.held(id);
    return entry && stale.allows(entry) ? entry : undefined;
  }

  /** What memory can serve as of the last poll, however old that is. */
  held(id: string): Entry | undefined {
    const { clock } = this.parts;
    const entry = this.memory.get(id);
    return entry && this.servableAt(clock.elapsedAtMost() + clock.offset, entry);
  }

  countHit(entry: Entry, source: 'memory' | 'stale' = 'memory'): void {
    this.memory.use(entry);
    this.count(entry.id, entry, source);
  }

  /** Whether the existence filter can refuse the key without waiting. If so, that counts as a read. */
  refuses(id: string): boolean {
    const isAbsent = this.excludes?.(id) && this.allowsHits(this.parts.clock.elapsedAtMost());
    if (!isAbsent || !this.judge.areChangesReported) return false;
    this.count(id, undefined, 'filtered');
    return true;
  }

  /** An answer for each id. Rejects if any of them has none. */
  read(ids: readonly string[], acceptsStale: boolean): Promise<Answer<unknown>[]> {
    return aside(() => this.readAll(ids, acceptsStale));
  }

  /** For a caller that loads for itself. Adopts the key's record, if it is servable as of the last poll. Never rejects. */
  async lookInRedis(id: string): Promise<Entry | undefined> {
    const { judge } = this;
    const entry = await this.redis.get(id);
    if (!entry || judge.mayBeOfAnotherSchema(entry) || !judge.isUsable(entry)) return undefined;
    this.memory.keep(entry, {});
    this.count(id, entry, 'redis');
    return entry;
  }

  /** Stores what a caller has loaded for itself. */
  keep(id: string, loaded: OwnLoad & Basis): Entry {
    const entry = this.parts.maker.make(id, loaded, loaded);
    if (this.memory.keep(entry, {}) === entry && !loaded.skipsRedis) void this.redis.write([entry]);
    if (loaded.isRevision) return entry;
    this.source.counts.loads++;
    this.source.counts.rows++;
    this.count(id, entry, 'database');
    return entry;
  }

  private async readAll(ids: readonly string[], acceptsStale: boolean): Promise<Answer<unknown>[]> {
    const { policy, stale, clock } = this.parts;
    const arrival = clock.elapsedAtMost();
    const outer = LoaderCall.current;
    // What a loader builds from a stale answer would pass for fresh.
    const takesStale = acceptsStale && !outer && policy.servesStale;
    const options = outer ? this.nestedIn(outer) : this.live;

    let outcomes = this.needsOwnLoad() ? undefined : await policy.read({ ids, arrival, takesStale, options });
    // Asked again, since that load may have been the first to show what the loader reads.
    if (!outcomes || this.needsOwnLoad()) outcomes = await this.loadForCaller(ids, options);
    else if (takesStale && outcomes.some(isUnavailable)) await stale.fillIn(ids, outcomes);

    const failure = outcomes.find((outcome) => outcome instanceof Failure);
    if (failure) {
      // Whoever builds on it may catch the error, and make do without the value.
      for (const collector of [outer, this.parts.entryReads.currentCollector()])
        collector?.add({ uncacheable: `its read of "${this.name}" failed.` });
      this.counts.unavailable += outcomes.filter(isUnavailable).length;
      throw failure.error;
    }

    const now = arrival + clock.offset + clock.margin;
    let found = outcomes as Found[];
    while (found.some(({ entry }) => entry?.isSupersededAt(now))) found = await this.advance(found, now);
    return found.map((one, at) => this.answer(ids[at] as string, one, now));
  }

  /** Whether the caller has asked for one, or has something that the loader reads and no shared load would find. */
  private needsOwnLoad(): boolean {
    if (!this.parts.settings.enabled) return true;
    return currentScope()?.isUncached === true || this.source.context?.needsOwnLoad() === true;
  }

  private async loadForCaller(ids: readonly string[], { depth }: FillOptions): Promise<Outcome[]> {
    const caller = new AsyncResource('preheat.call');
    const results = await this.source.loadInTurn(ids, { priority: 'live', depth, caller });
    return results.map((one) => (one instanceof Failure ? one : { source: 'database', entry: one }));
  }

  private nestedIn({ depth, definition, source }: LoaderCall): FillOptions {
    source.waitsForCaches = true;
    if (depth < DEEPEST_NESTING) return { ...this.live, priority: 'nested', depth: depth + 1 };
    throw new SetupError(
      `Cache "${definition.name}" reads cache "${this.name}" from ${depth} loads deep. An entry probably depends on itself.`,
    );
  }

  /** The entry, or the one that follows its expiry. */
  private servableAt(now: number, entry: Entry): Entry | undefined {
    const { clock } = this.parts;
    const verdict = this.judge.verdict(entry, now);
    if (!isServable(verdict)) return undefined;
    if (verdict === 'due') this.observers.onDue?.(entry);
    while (entry.isSupersededAt(now + clock.margin)) {
      if (clock.timeUntilSurely(entry.expiresAt) > 0) return undefined;
      entry = this.memory.advance(entry);
    }
    return entry;
  }

  /** So close to an expiry that Postgres's clock could be on either side, the answer waits until it is surely past. */
  private async advance(found: readonly Found[], now: number): Promise<Found[]> {
    const { clock, settings } = this.parts;
    const last = found.reduce(
      (at, { entry }) => (entry?.isSupersededAt(now) ? Math.max(at, entry.expiresAt) : at),
      0,
    );
    const doubt = clock.timeUntilSurely(last);
    if (doubt > 0) await clock.sleep(Math.min(doubt, settings.maxStaleness) + 1);
    return found.map((one) =>
      one.entry?.isSupersededAt(now) ? { ...one, entry: this.memory.advance(one.entry) } : one,
    );
  }

  private answer(id: string, { source, entry }: Found, now: number): Answer<unknown> {
    this.count(id, entry, source);
    if (source === 'database') currentScope()?.noteLoad(this.name);
    if (source === 'filtered') return KNOWN_ABSENT;
    if (entry === undefined) return new Answer(source, KNOWN_ABSENT.content);
    // The read that brought an entry in says nothing yet about whether it will be read again.
    if (source === 'memory') this.memory.use(entry);
    if (source === 'memory' && now >= entry.dueAt) this.observers.onDue?.(entry);
    return new Answer(source, entry, this);
  }

  /** Tells the metrics, hot detection, and whoever is building a value of its own. */
  private count(id: string, entry: Entry | undefined, source: Found['source']): void {
    const { entryReads } = this.parts;
    this.counts[source]++;
    if (entry) this.observers.reads?.add(entry);
    entryReads.onRead?.(this.name, id, this.isOff ? 'off' : source);
    const outer = LoaderCall.current;
    const collector = entryReads.currentCollector();
    if (outer || collector) this.tell(outer, collector, id, { source, entry });
  }

  private tell(
    outer: LoaderCall | undefined,
    collector: Collector | undefined,
    id: string,
    found: Found,
  ): void {
    const { source, entry } = found;
    // `get` hands this promise to every caller, and it is no hidden read.
    void aside(() => entry?.sharedValue);
    const basis = this.basisOf(id, entry, source);
    outer?.addEntryRead(basis);
    collector?.add(basis);
  }

  private basisOf(id: string, entry: Entry | undefined, source: Found['source']): Basis {
    if (source === 'stale' || entry?.isKept === false || !this.parts.policy.isTracked)
      return { uncacheable: `it reads an answer of "${this.name}" whose changes the feed would not report.` };
    const expiresAt = entry && Math.min(entry.endsAt, entry.expiresAt);
    return { dependencies: this.judge.dependenciesOf(id, entry), expiresAt };
  }
}
