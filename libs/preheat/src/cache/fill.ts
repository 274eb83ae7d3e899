import type { Feed } from '../freshness/feed.js';
import { Batcher, type BatcherOptions, type Lane } from '../guards/batcher.js';
import type { Lease } from '../guards/lease.js';
import type { SingleFlight } from '../guards/single-flight.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import type { Changes } from './changes.js';
import { Entry } from './entry.js';
import { isServable, judge } from './judge.js';
import type { MemoryTier } from './memory-tier.js';
import { RedisOdds } from './redis-odds.js';
import { isShareable, type RedisTier } from './redis-tier.js';
import { Flight, type Need, type Outcome, Request } from './request.js';
import { shareSlabs } from './slab.js';
import { Failure, type SourceLoader } from './source-loader.js';

/** Background work has long deadlines, which a reader who joins it must not inherit. */
const PATIENCE_WITH_BACKGROUND = 250;
/** Batches of large values are made smaller, to about this many bytes. */
const BATCH_BYTES = 16 * 2 ** 20;
const URGENCY: Record<Lane, number> = { background: 0, live: 1, nested: 2 };

export type Batching = Omit<BatcherOptions<never>, 'run' | 'refuse'>;

interface Parts {
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly source: SourceLoader;
  readonly changes: Changes;
  readonly batching: Batching;
  readonly lease: Lease;
  readonly singleFlight: SingleFlight;
  readonly feed: Feed;
  readonly clock: Clock;
}

/**
 * Gets the entries for a set of keys, for reads, warm-ups and refreshes alike. Each step takes a whole batch:
 *
 *     sort against memory and the flights → one read of Redis → one load → one write to Redis
 *
 * Under a crawler most batches skip the read: see `redis-odds.ts`.
 */
export class Filler {
  /** Told when a load replaces an entry that memory held. */
  onReload: ((previous: Entry, entry: Entry) => void) | undefined = undefined;
  loads = 0;
  private flights = new Map<string, Flight>();
  private readonly looking: Record<Priority, Flight[]> = { live: [], background: [] };
  private readonly batcher: Batcher<Flight>;
  private recordSize = 1;
  private readonly odds = new RedisOdds();

  constructor(private readonly parts: Parts) {
    this.batcher = new Batcher({
      ...parts.batching,
      maxSize: () => this.batchSize,
      run: (flights, priority, onLoaded) => this.load(flights, priority, onLoaded),
      refuse: (flights, error) => this.store(flights, () => new Failure(error)),
    });
  }

  /** The request's `all()` gives an outcome for each id, and never rejects. */
  fill(ids: readonly string[], need: Need): Request {
    const { memory, feed, clock } = this.parts;
    const request = new Request(ids, need, feed.stamp, clock.now(), need.loadsBefore ?? this.loads);
    const toLoad: Flight[] = [];
    let needsPatience = false;
    for (let index = 0; index < ids.length; index++) {
      const id = ids[index] as string;
      const entry = memory.get(id);
      const known: Outcome | undefined =
        entry && this.accepts(request, entry) ? { source: 'memory', entry } : need.shortCut?.(id);
      if (known) request.set(index, known);
      else if (waitsForBackground(this.joinOrStart(request, index, toLoad), request)) needsPatience = true;
    }
    this.queue(toLoad);
    if (needsPatience) clock.after(PATIENCE_WITH_BACKGROUND, () => this.goAlone(request));
    return request;
  }

  get liveReadsAreWaiting(): boolean {
    return this.batcher.isBehind;
  }

  private get batchSize(): number {
    return Math.min(this.parts.batching.maxSize(), Math.ceil(BATCH_BYTES / this.recordSize));
  }

  /** An entry that saw all that the caller must see will do, even if its row has changed again since. */
  private accepts({ need, stamp, now }: Request, entry: Entry): boolean {
    if (need.mustLoad || !entry.isKept) return false;
    if (need.loadedAfter !== undefined && entry.loadedAt <= need.loadedAfter) return false;
    if (need.versions && entry.version !== need.versions.get(entry.id)) return false;
    const { changes, clock } = this.parts;
    const hasSeenAll = entry.stamp.epoch === stamp.epoch && entry.stamp.position >= stamp.position;
    return isServable(judge(entry, hasSeenAll || changes.isUnchanged(entry), now, clock.margin));
  }

  /**
   * A nested read must not wait for a load that has begun, which could be the one that it is a part of.
   * Nor does a read by version, which would cost it another round trip if the version has moved on.
   */
  private joinOrStart(request: Request, index: number, toLoad: Flight[], isAlone = false): Flight {
    const id = request.ids[index] as string;
    const { lane, mustLoad = isAlone, versions, isUncontested } = request.need;
    const isImpatient = mustLoad || lane === 'nested' || versions !== undefined;
    let flight = this.flights.get(id);
    const beganWhileItWaited = !isAlone && (flight?.load ?? 0) > (request.need.loadsBefore ?? Infinity);
    if (
      flight &&
      (!(isImpatient && flight.isTaken) || beganWhileItWaited) &&
      (flight.isQueued || !mustLoad)
    ) {
      this.parts.singleFlight.counts.joined++;
      (flight.others ??= []).push({ request, index });
      flight.isImpatient ||= isImpatient;
      flight.depth = Math.max(flight.depth, request.need.depth ?? 0);
      if (URGENCY[lane] <= URGENCY[flight.lane]) return flight;
      flight.lane = lane;
      if (flight.isQueued && !flight.isTaken) toLoad.push(flight);
    } else {
      this.flights.set(id, (flight = new Flight(id, request, index, lane, isImpatient)));
      if (mustLoad || isUncontested || !this.parts.redis.isWorthTrying) toLoad.push(flight);
      else this.lookSoon(flight);
    }
    return flight;
  }

  private goAlone(request: Request): void {
    const toLoad: Flight[] = [];
    request.ids.forEach((_, index) => request.has(index) || this.joinOrStart(request, index, toLoad, true));
    this.queue(toLoad);
  }

  /** The keys that are asked for in one turn of the event loop share a round trip. */
  private lookSoon(flight: Flight): void {
    const priority = flight.lane === 'background' ? 'background' : 'live';
    const flights = this.looking[priority];
    if (flights.push(flight) > 1) return;
    setImmediate(() => {
      if (priority === 'live' && this.odds.skipsLiveLook()) return this.loadUnlooked(flights.splice(0));
      while (flights.length > 0) void this.look(flights.splice(0, this.batchSize), priority);
    });
  }

  private loadUnlooked(flights: readonly Flight[]): void {
    for (const flight of flights) flight.isUnlooked = true;
    this.queue(flights);
  }

  /**
   * Adopts what Redis has, and loads what it can lease. A key with no usable record takes a second round trip
   * for its lease, and the rest wait for that, so that keys which arrived together are still one query.
   */
  private async look(flights: Flight[], priority: Priority): Promise<void> {
    const { redis, lease } = this.parts;
    const toLoad: Flight[] = [];
    const waiting: Flight[] = [];
    let left = flights;
    for (let round = 0; round < 2 && left.length > 0; round++) {
      const asksForLeases = round > 0 || this.odds.expectsMisses;
      const lookups = await (asksForLeases
        ? redis.claim(left, priority)
        : redis.read(left.map(idOf), priority));
      const adopted: Entry[] = [];
      left = left.filter((flight, at) => {
        const lookup = lookups[at];
        if (lookup instanceof Entry) return !this.adopt(flight, lookup, adopted);
        if (lookup === 'corrupt') redis.discardCorrupt(flight.id);
        if (lookup === 'corrupt' || lookup === 'missing') return true;
        flight.hasLease = lookup === 'leased';
        (lookup === 'taken' ? waiting : toLoad).push(flight);
        return false;
      });
      shareSlabs(adopted, this.parts.memory.store);
    }
    const leased = toLoad.filter(({ hasLease }) => hasLease).length;
    this.odds.note(flights.length, toLoad.length + waiting.length, leased, priority === 'live');

    const patient: Flight[] = [];
    for (const flight of [...waiting, ...left])
      (!flight.isImpatient && lease.isWorthWaiting(flight) ? patient : toLoad).push(flight);
    this.queue(toLoad);
    if (patient.length === 0) return;
    await lease.pause();
    for (const flight of patient) this.lookSoon(flight);
  }

  private adopt(flight: Flight, entry: Entry, adopted: Entry[]): boolean {
    const { request } = flight;
    entry.pin(request.need.pinUntil ?? 0);
    if (this.parts.changes.mayBeOfAnotherSchema(entry) || !this.accepts(request, entry)) {
      flight.rejected = entry;
      return false;
    }
    adopted.push(entry);
    this.keep(entry, request.need);
    this.land(flight, { source: 'redis', entry });
    return true;
  }

  private queue(flights: readonly Flight[]): void {
    if (flights.length === 0) return;
    for (const flight of flights) flight.isQueued = true;
    for (const lane of ['nested', 'live', 'background'] as const) {
      const inLane = flights.filter((flight) => flight.lane === lane);
      if (inLane.length > 0) this.batcher.add(inLane, lane);
    }
  }

  private async load(flights: Flight[], priority: Priority, onLoaded: () => void): Promise<void> {
    const load = ++this.loads;
    const places = new Map<string, number>();
    let depth = 0;
    for (const flight of flights) {
      flight.load = load;
      if (!places.has(flight.id)) places.set(flight.id, places.size);
      depth = Math.max(depth, flight.depth);
    }
    const results = await this.parts.source.load([...places.keys()], { priority, depth, onLoaded });
    this.store(flights, ({ id }) => results[places.get(id) as number] as Entry | Failure);
  }

  /** Entries go out to Redis before their answers do, so that Redis works while this process writes those. */
  private store(flights: readonly Flight[], resultOf: (flight: Flight) => Entry | Failure): void {
    const { memory, redis } = this.parts;
    const entries: Entry[] = [];
    const unusedLeases: string[] = [];
    let areNew = true;
    for (const flight of flights) {
      const result = resultOf(flight);
      const previous = memory.get(flight.id);
      const isKept = !(result instanceof Failure) && this.keepLoaded(result, flight.request.need, previous);
      if (isKept) entries.push(result);
      if (flight.hasLease && !(isKept && isShareable(result))) unusedLeases.push(flight.id);
      areNew &&= !previous && !flight.rejected;
    }
    shareSlabs(entries, memory.store);
    redis.release(unusedLeases);
    const endsLeases = flights.some(({ hasLease }) => hasLease);
    const mayWait = flights.every(({ isUnlooked }) => isUnlooked);
    const written = mayWait
      ? redis.writeSoon(entries, () => this.odds.endRun())
      : redis.write(entries, { endsLeases, areNew });
    for (const flight of flights) {
      const result = resultOf(flight);
      flight.request.written = written;
      this.land(flight, result instanceof Failure ? result : { source: 'database', entry: result });
    }
  }

  private keepLoaded(entry: Entry, need: Need, previous: Entry | undefined): boolean {
    if (need.isProbe || this.keep(entry, need) !== entry) return false;
    if (previous && entry.isKept) this.onReload?.(previous, entry);
    this.parts.changes.noteOwnLoad(entry);
    return true;
  }

  private keep(entry: Entry, need: Need): Entry {
    this.recordSize += (entry.record.length - this.recordSize) / 16;
    return this.parts.memory.keep(entry, need);
  }

  /**
   * A load that was already running may have read the row before a change that a later caller must see.
   * The next one cannot have, so even a key under constant writes is answered within two loads.
   */
  private land(flight: Flight, outcome: Outcome): void {
    this.forget(flight);
    flight.request.set(flight.index, outcome);
    if (!flight.others) return;
    const toLoad: Flight[] = [];
    for (const { request, index } of flight.others) {
      if (request.has(index)) continue;
      if (!(outcome instanceof Failure)) {
        if (flight.load > request.loadsBefore || this.accepts(request, outcome.entry as Entry))
          request.set(index, outcome);
        else this.joinOrStart(request, index, toLoad);
      } else if (waitsForBackground(flight, request)) {
        // It may have failed for reasons of its own, such as the other keys of its batch.
        this.joinOrStart(request, index, toLoad, true);
      } else request.set(index, outcome);
    }
    this.queue(toLoad);
  }

  /** In V8, a long-lived Map keeps its deleted values alive until the next full collection. A new Map lets them go. */
  private forget(flight: Flight): void {
    if (this.flights.get(flight.id) !== flight) return;
    if (this.flights.size > 1) this.flights.delete(flight.id);
    else this.flights = new Map();
  }
}

const idOf = ({ id }: Flight) => id;
const waitsForBackground = (flight: Flight, { need }: Request) =>
  flight.request.need.lane === 'background' && need.lane !== 'background';
