import type { Lease } from '../guards/lease.js';
import type { Flight } from '../guards/single-flight.js';
import type { Priority } from '../stores/priority.js';
import { Entry } from './entry.js';
import type { RedisTier } from './redis-tier.js';

/** After so many keys in a row that Redis lacked and nobody else was loading, it is taken to lack the next too. */
const LONG_RUN = 256;
/** Even then, one live look in so many is made, to see whether that has changed. */
const PROBE_EVERY = 16;

interface Steps<F> {
  maxSize(): number;
  /** False if the entry will not do. */
  adopt(flight: F, entry: Entry): boolean;
  load(flights: readonly F[]): void;
}

/**
 * Asks Redis for the keys that memory lacks. Each is adopted, or loaded under a lease, or waits for the instance
 * that has its lease. The keys of one turn of the event loop share a round trip.
 *
 * It guesses from the last looks how to make the next. A wrong guess costs a round trip or a load, never a wrong
 * answer. Without the guesses, misses on one or a few connections are a quarter slower.
 */
export class RedisLookup<F extends Flight<unknown>> {
  private readonly gathering: Record<Priority, F[]> = { live: [], background: [] };
  /** Redis lacked most of the last keys, so the next look asks for leases straight away. */
  private expectsMisses = true;
  private missesInARow = 0;
  private skipped = 0;

  constructor(
    private readonly redis: RedisTier,
    private readonly lease: Lease,
    private readonly steps: Steps<F>,
  ) {}

  add(flight: F): void {
    const priority = flight.priority === 'background' ? 'background' : 'live';
    const flights = this.gathering[priority];
    if (flights.push(flight) > 1) return;
    setImmediate(() => {
      if (priority === 'live' && this.isInVain()) return this.steps.load(flights.splice(0));
      while (flights.length > 0) void this.look(flights.splice(0, this.steps.maxSize()), priority);
    });
  }

  /** Gives Redis what was loaded for these flights, and ends their leases. */
  async publish(flights: readonly F[], entries: readonly Entry[]): Promise<void> {
    const leased = flights.filter(({ hasLease }) => hasLease).map(idOf);
    const written = new Set(leased.length > 0 ? entries.map(({ id }) => id) : []);
    this.redis.release(leased.filter((id) => !written.has(id)));
    const wereNew = await this.redis.write(entries, { endsLeases: leased.length > 0 });
    if (!wereNew && leased.length === 0) this.missesInARow = 0;
  }

  /** Under a crawler every key is new to the whole fleet, and a look would only add its round trip to each miss. */
  private isInVain(): boolean {
    return this.missesInARow >= LONG_RUN && ++this.skipped % PROBE_EVERY !== 0;
  }

  /** Keys with no usable record take a second round trip for their leases, together, so they stay one query. */
  private async look(flights: F[], priority: Priority): Promise<void> {
    const { redis, lease } = this;
    const toLoad: F[] = [];
    const waiting: F[] = [];
    let left = flights;
    for (let round = 0; round < 2 && left.length > 0; round++) {
      const asksForLeases = round > 0 || this.expectsMisses || left.some(({ rejected }) => rejected);
      const lookups = await (asksForLeases
        ? redis.claim(left, priority)
        : redis.read(left.map(idOf), priority));
      left = left.filter((flight, at) => {
        const lookup = lookups[at];
        if (lookup instanceof Entry) {
          if (this.steps.adopt(flight, lookup)) return false;
          flight.rejected = lookup.record;
          return true;
        }
        if (lookup === 'corrupt') redis.discardCorrupt(flight.id);
        if (lookup === 'corrupt' || lookup === 'missing') return true;
        flight.hasLease = lookup === 'leased';
        (lookup === 'taken' ? waiting : toLoad).push(flight);
        return false;
      });
    }
    this.expectsMisses = toLoad.length + waiting.length > flights.length / 2;
    if (flights.some(({ hasLease }) => !hasLease)) this.missesInARow = 0;
    else if (priority === 'live') this.missesInARow += flights.length;

    const patient: F[] = [];
    for (const flight of waiting.concat(left))
      (!flight.skipsLeaseWait && lease.isWorthWaiting(flight) ? patient : toLoad).push(flight);
    if (toLoad.length > 0) this.steps.load(toLoad);
    if (patient.length === 0) return;
    await lease.pause();
    for (const flight of patient) this.add(flight);
  }
}

const idOf = ({ id }: Flight<unknown>) => id;
