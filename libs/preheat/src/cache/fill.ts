import { Batcher, type BatchLimits } from '../guards/batcher.js';
import type { Lease } from '../guards/lease.js';
import type { Flight, FlightOptions, Flights, SingleFlight } from '../guards/single-flight.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import type { Entry } from './entry.js';
import { isServable, type Judge, type Moment } from './judge.js';
import type { KeepOptions, MemoryTier } from './memory-tier.js';
import { Failure, type Outcome } from './outcome.js';
import { RedisLookup } from './redis-lookup.js';
import type { RedisTier } from './redis-tier.js';
import type { SourceLoader } from './source-loader.js';

/** Background work has long deadlines, which a reader who joins it must not inherit. */
const PATIENCE_WITH_BACKGROUND = 250;
/** Where values are large, a batch takes fewer keys than the cache's `batchSize`. */
const BATCH_BYTES = 16 * 2 ** 20;

export interface FillOptions extends FlightOptions, KeepOptions {
  /** What the caller asks of an entry, beyond being fresh. */
  readonly accepts?: (entry: Entry) => boolean;
  /** May answer for a key that memory cannot, which then costs no I/O. */
  readonly shortCut?: (id: string) => Outcome | undefined;
  /** No other instance does this work, so a look in Redis and a lease would cost more than they save. */
  readonly skipsRedis?: boolean;
}

/** One call of `fill`. A promise for each key would be most of what a key costs. */
export class Fill {
  readonly outcomes: Outcome[] = [];
  /** Resolves once each key has its outcome. Never rejects. */
  readonly done: Promise<Outcome[]>;
  /** The last write to Redis of what was loaded for it. */
  written: Promise<unknown> | undefined = undefined;
  private resolve!: (outcomes: Outcome[]) => void;

  constructor(
    public missing: number,
    readonly options: FillOptions,
    /** When it began, and how many loads of the cache had begun by then. */
    readonly moment: Moment,
    readonly loadsBefore: number,
  ) {
    this.done = new Promise((resolve) => (this.resolve = resolve));
    if (missing === 0) this.resolve(this.outcomes);
  }

  /** The first outcome for a key stands. */
  set(index: number, outcome: Outcome): void {
    if (this.outcomes[index]) return;
    this.outcomes[index] = outcome;
    if (--this.missing === 0) this.resolve(this.outcomes);
  }
}

/** One key of one fill. */
interface Caller {
  readonly fill: Fill;
  readonly index: number;
}

interface Parts {
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly source: SourceLoader;
  readonly judge: Judge;
  readonly limits: BatchLimits;
  readonly lease: Lease;
  readonly singleFlight: SingleFlight;
  readonly clock: Clock;
}

/**
 * Gets the entries for a set of keys, for reads, warm-ups and refreshes alike. Each step takes a whole batch:
 *
 *     memory → a flight that is under way → one look in Redis → one load → one write to Redis
 */
export class Filler {
  /** Told when a load replaces an entry that memory held. */
  onReload: ((previous: Entry, entry: Entry) => void) | undefined = undefined;
  /** How many have begun. */
  loads = 0;
  private usualRecordSize = 1;
  private readonly flights: Flights<Caller>;
  private readonly lookup: RedisLookup<Flight<Caller>>;
  private readonly batcher: Batcher<Flight<Caller>>;

  constructor(private readonly parts: Parts) {
    const maxSize = () => Math.min(parts.limits.maxSize(), Math.ceil(BATCH_BYTES / this.usualRecordSize));
    this.flights = parts.singleFlight.flights((flight) => this.queue([flight]));
    this.lookup = new RedisLookup(parts.redis, parts.lease, {
      maxSize,
      adopt: (flight, entry) => this.adopt(flight, entry),
      load: (flights) => {
        this.queue(flights);
        this.batcher.dispatchNow();
      },
    });
    this.batcher = new Batcher({
      ...parts.limits,
      maxSize,
      run: (flights, priority, onLoaded) => this.load(flights, priority, onLoaded),
      refuse: (flights, error) => this.store(flights, () => new Failure(error)),
    });
  }

  get liveReadsAreWaiting(): boolean {
    return this.batcher.isBehind;
  }

  fill(ids: readonly string[], options: FillOptions): Fill {
    const { memory, judge, clock } = this.parts;
    const fill = new Fill(ids.length, options, judge.now(), options.loadsBefore ?? this.loads);
    const toLoad: Flight<Caller>[] = [];
    let needsPatience = false;
    for (let index = 0; index < ids.length; index++) {
      const id = ids[index] as string;
      const entry = memory.get(id);
      const known: Outcome | undefined =
        entry && this.accepts(fill, entry) ? { source: 'memory', entry } : options.shortCut?.(id);
      if (known) {
        fill.set(index, known);
        continue;
      }
      const flight = this.joinOrStart(id, { fill, index }, options, toLoad);
      flight.rejected ??= entry?.record;
      needsPatience ||= waitsForBackground(fill, flight);
    }
    this.queue(toLoad);
    if (needsPatience) clock.after(PATIENCE_WITH_BACKGROUND, () => this.goAlone(ids, fill));
    return fill;
  }

  private accepts({ options, moment }: Fill, entry: Entry): boolean {
    if (options.mustLoad || !entry.isKept || options.accepts?.(entry) === false) return false;
    return isServable(this.parts.judge.forFill(entry, moment));
  }

  private joinOrStart(id: string, caller: Caller, options: FillOptions, toLoad: Flight<Caller>[]) {
    const joined = this.flights.join(id, caller, options);
    if (joined) return joined;
    const flight = this.flights.start(id, caller, options);
    if (options.mustLoad || options.skipsRedis || !this.parts.redis.isWorthTrying) toLoad.push(flight);
    else this.lookup.add(flight);
    return flight;
  }

  /** For a caller who has waited for background work in vain. */
  private goAlone(ids: readonly string[], fill: Fill): void {
    const toLoad: Flight<Caller>[] = [];
    const options = alone(fill.options);
    ids.forEach(
      (id, index) => fill.outcomes[index] ?? this.joinOrStart(id, { fill, index }, options, toLoad),
    );
    this.queue(toLoad);
  }

  private adopt(flight: Flight<Caller>, entry: Entry): boolean {
    const { memory, judge } = this.parts;
    const { fill } = flight.caller;
    this.noteSize(entry);
    entry.pin(fill.options.pinUntil ?? 0);
    if (judge.mayBeOfAnotherSchema(entry) || !this.accepts(fill, entry)) return false;
    memory.keep(entry, fill.options);
    this.land(flight, { source: 'redis', entry });
    return true;
  }

  private queue(flights: readonly Flight<Caller>[]): void {
    for (const flight of flights) {
      flight.isQueued = true;
      this.batcher.add(flight, flight.priority);
    }
  }

  private async load(flights: Flight<Caller>[], priority: Priority, onLoaded: () => void): Promise<void> {
    const load = ++this.loads;
    const ids = new Set<string>();
    let depth = 0;
    for (const flight of flights) {
      flight.load = load;
      ids.add(flight.id);
      depth = Math.max(depth, flight.depth);
    }
    const results = await this.parts.source.load([...ids], { priority, depth, onLoaded });
    this.store(flights, (id) => results.get(id) as Entry | Failure);
  }

  private store(flights: readonly Flight<Caller>[], resultOf: (id: string) => Entry | Failure): void {
    const shared: Entry[] = [];
    for (const { id, caller } of flights) {
      const result = resultOf(id);
      if (result instanceof Failure) continue;
      if (this.keep(result, caller.fill.options) && result.isShared) shared.push(result);
    }
    const written = this.lookup.publish(flights, shared);
    for (const flight of flights) {
      const result = resultOf(flight.id);
      flight.caller.fill.written = written;
      this.land(flight, result instanceof Failure ? result : { source: 'database', entry: result });
    }
  }

  /** False if memory holds a later one. */
  private keep(entry: Entry, options: KeepOptions): boolean {
    const { memory } = this.parts;
    const previous = memory.get(entry.id);
    this.noteSize(entry);
    if (memory.keep(entry, options) !== entry) return false;
    if (previous && entry.isKept) this.onReload?.(previous, entry);
    return true;
  }

  /**
   * A load that was already running may have read the row before a change that a later caller must see.
   * The next one cannot have, so even a key under constant writes is answered within two loads.
   */
  private land(flight: Flight<Caller>, outcome: Outcome): void {
    this.flights.end(flight);
    flight.caller.fill.set(flight.caller.index, outcome);
    if (!flight.others) return;
    const toLoad: Flight<Caller>[] = [];
    for (const caller of flight.others) {
      const { fill, index } = caller;
      if (fill.outcomes[index]) continue;
      if (outcome instanceof Failure) {
        // Background work may have failed for reasons of its own, such as the other keys of its batch.
        if (!waitsForBackground(fill, flight)) fill.set(index, outcome);
        else this.joinOrStart(flight.id, caller, alone(fill.options), toLoad);
      } else if (flight.load > fill.loadsBefore || this.accepts(fill, outcome.entry as Entry)) {
        fill.set(index, outcome);
      } else this.joinOrStart(flight.id, caller, fill.options, toLoad);
    }
    this.queue(toLoad);
  }

  private noteSize({ record }: Entry): void {
    this.usualRecordSize += (record.length - this.usualRecordSize) / 16;
  }
}

const waitsForBackground = ({ options }: Fill, { caller }: Flight<Caller>) =>
  caller.fill.options.priority === 'background' && options.priority !== 'background';

/** Any load that has begun may be the one that kept the caller waiting. */
const alone = (options: FillOptions): FillOptions => ({ ...options, mustLoad: true, loadsBefore: undefined });
