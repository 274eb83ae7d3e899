import type { Feed } from '../freshness/feed.js';
import { Batcher, type BatcherOptions } from '../guards/batcher.js';
import type { Lease } from '../guards/lease.js';
import type { SingleFlight } from '../guards/single-flight.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import { BatchSize } from './batch-size.js';
import { BULK, BulkRead } from './bulk-read.js';
import type { Changes } from './changes.js';
import { Entry } from './entry.js';
import { type Flight, Flights } from './flights.js';
import type { MemoryTier } from './memory-tier.js';
import { slabs } from './record.js';
import { RedisOdds } from './redis-odds.js';
import { isShareable, type RedisTier } from './redis-tier.js';
import { type Need, type Outcome, Request } from './request.js';
import { Failure, type SourceLoader } from './source-loader.js';

/** Background work has long deadlines, which a reader who joins it must not inherit. */
const PATIENCE_WITH_BACKGROUND = 250;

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
  private readonly flights: Flights;
  private readonly looking: Record<Priority, Flight[]> = { live: [], background: [] };
  private readonly batcher: Batcher<Flight>;
  private readonly batchSize: BatchSize;
  private readonly odds = new RedisOdds();

  constructor(private readonly parts: Parts) {
    this.flights = new Flights(parts.singleFlight);
    this.batchSize = new BatchSize(parts.batching.maxSize);
    this.batcher = new Batcher({
      ...parts.batching,
      maxSize: () => this.batchSize.keys,
      run: (flights, priority, onLoaded) => this.load(flights, priority, onLoaded),
      refuse: (flights, error) => this.store(flights, () => new Failure(error)),
    });
  }

  /** The request's `all()` gives an outcome for each id, and never rejects. */
  fill(ids: readonly string[], need: Need): Request {
    const { memory, clock } = this.parts;
    const request = new Request(ids, need, need.loadsBefore ?? this.loads, this.parts);
    const isBackground = need.lane === 'background';
    const toLoad: Flight[] = [];
    let needsPatience = false;
    for (let index = 0; index < ids.length; index++) {
      const id = ids[index] as string;
      const entry = isBackground ? memory.peek(id) : memory.get(id);
      const known: Outcome | undefined =
        entry && request.accepts(entry) ? { source: 'memory', entry } : need.shortCut?.(id);
      if (known) request.set(index, known);
      else if (waitsForBackground(this.joinOrStart(request, index, toLoad), request)) needsPatience = true;
    }
    this.queue(toLoad);
    if (needsPatience) clock.after(PATIENCE_WITH_BACKGROUND, () => this.goAlone(request));
    return request;
  }

  /** A short cut for warm-ups, to be taken before `fill`. Gives nothing where it would not pay. */
  readInBulk(ids: readonly string[], need: Need): Promise<BulkRead> | undefined {
    if (ids.length < BULK || !looksInRedis(need) || !this.parts.redis.readsInBulk) return undefined;
    return new BulkRead(this.parts, need, this.batchSize).run(ids);
  }

  get liveReadsAreWaiting(): boolean {
    return this.batcher.isBehind;
  }

  private joinOrStart(request: Request, index: number, toLoad: Flight[], isAlone = false): Flight {
    const joined = this.flights.join(request, index, isAlone, toLoad);
    if (joined) return joined;
    const flight = this.flights.start(request, index, isAlone);
    if (!isAlone && looksInRedis(request.need) && this.parts.redis.isWorthTrying) this.lookSoon(flight);
    else toLoad.push(flight);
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
      while (flights.length > 0) void this.look(flights.splice(0, this.batchSize.keys), priority);
    });
  }

  private loadUnlooked(flights: readonly Flight[]): void {
    for (const flight of flights) flight.isUnlooked = true;
    this.queue(flights);
    this.batcher.dispatchNow();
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
      const asksForLeases = round > 0 || this.odds.expectsMisses || left[0]?.rejected !== undefined;
      const lookups = await (asksForLeases
        ? redis.claim(left, priority)
        : redis.read(left.map(idOf), priority));
      left = left.filter((flight, at) => {
        const lookup = lookups[at];
        if (lookup instanceof Entry) return !this.adopt(flight, lookup);
        if (lookup === 'corrupt') redis.discardCorrupt(flight.id);
        if (lookup === 'corrupt' || lookup === 'missing') return true;
        flight.hasLease = lookup === 'leased';
        (lookup === 'taken' ? waiting : toLoad).push(flight);
        return false;
      });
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

  private adopt(flight: Flight, entry: Entry): boolean {
    this.batchSize.note(entry.record);
    if (!flight.request.adopts(entry)) {
      flight.rejected = entry;
      return false;
    }
    this.parts.memory.keep(entry, flight.request.need);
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
    const { memory, source } = this.parts;
    const ids = [...places.keys()];
    const { id, request } = flights[0] as Flight;
    const isBulk = priority === 'background' && ids.length >= BULK;
    const allocate = isBulk && memory.wouldPack(id, request.need) ? slabs() : undefined;
    const results = await source.load(ids, { priority, depth, onLoaded, allocate });
    this.store(flights, ({ id }) => results[places.get(id) as number] as Entry | Failure);
  }

  /** Entries go out to Redis before their answers do, so that Redis works while this process writes those. */
  private store(flights: readonly Flight[], resultOf: (flight: Flight) => Entry | Failure): void {
    if (flights.length === 0) return;
    const { memory, redis } = this.parts;
    const { need } = (flights[0] as Flight).request;
    const entries: Entry[] = [];
    const unread: Entry[] = [];
    const unusedLeases: string[] = [];
    let areNew = true;
    for (const flight of flights) {
      const result = resultOf(flight);
      const previous = memory.get(flight.id);
      const isUnread =
        need.lane === 'background' && flight.request.need === need && !flight.others && !previous;
      let isShared = false;
      if (result instanceof Entry && !flight.request.need.isProbe) {
        if (isUnread) unread.push(result);
        if (isUnread || this.replace(previous, result, flight.request.need)) {
          entries.push(result);
          isShared = isShareable(result);
        }
      }
      if (flight.hasLease && !isShared) unusedLeases.push(flight.id);
      areNew &&= !previous && !flight.rejected;
    }
    if (unread.length > 0) memory.keepUnread(unread, need);
    for (const entry of entries) {
      this.batchSize.note(entry.record);
      this.parts.changes.noteOwnLoad(entry);
    }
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

  /** False if memory holds a later one. */
  private replace(previous: Entry | undefined, entry: Entry, need: Need): boolean {
    if (this.parts.memory.keep(entry, need) !== entry) return false;
    if (previous && entry.isKept) this.onReload?.(previous, entry);
    return true;
  }

  /**
   * A load that was already running may have read the row before a change that a later caller must see.
   * The next one cannot have, so even a key under constant writes is answered within two loads.
   */
  private land(flight: Flight, outcome: Outcome): void {
    this.flights.end(flight);
    flight.request.set(flight.index, outcome);
    if (!flight.others) return;
    const toLoad: Flight[] = [];
    for (const { request, index } of flight.others) {
      if (request.has(index)) continue;
      if (!(outcome instanceof Failure)) {
        if (flight.load > request.loadsBefore || request.accepts(outcome.entry as Entry))
          request.set(index, outcome);
        else this.joinOrStart(request, index, toLoad);
      } else if (waitsForBackground(flight, request)) {
        // It may have failed for reasons of its own, such as the other keys of its batch.
        this.joinOrStart(request, index, toLoad, true);
      } else request.set(index, outcome);
    }
    this.queue(toLoad);
  }
}

const looksInRedis = ({ mustLoad, isUncontested }: Need) => !mustLoad && !isUncontested;
const idOf = ({ id }: Flight) => id;
const waitsForBackground = (flight: Flight, { need }: Request) =>
  flight.request.need.lane === 'background' && need.lane !== 'background';
