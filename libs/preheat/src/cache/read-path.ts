import { UnavailableError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Verdicts } from '../freshness/verdicts.js';
import type { Keys } from '../guards/key-check.js';
import type { Flights, Urgency } from '../guards/single-flight.js';
import type { Settings } from '../settings.js';
import type { Shelf } from '../stores/memory.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import { Answer, KNOWN_ABSENT, type Source } from './answer.js';
import type { Definition } from './definition.js';
import type { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
import type { Origin } from './origin.js';
import type { SharedLevel } from './shared-level.js';

export interface Parts {
  readonly definition: Definition;
  readonly keys: Keys;
  readonly shelf: Shelf<Entry>;
  /** True for a key that surely has no row, as of the feed's last poll. */
  readonly excludes: ((id: string) => boolean) | undefined;
  readonly flights: Flights<Found>;
  readonly shared: SharedLevel;
  readonly origin: Origin;
  readonly verdicts: Verdicts;
  readonly lifetime: Lifetime;
  readonly feed: Feed;
  readonly settings: Settings;
  readonly clock: Clock;
}

/** What a caller asks of an entry, beyond being fresh. */
export interface Need {
  readonly priority: Priority;
  readonly loadedAfter?: number;
  readonly version?: string;
  /** Skips probation in memory. */
  readonly isHot?: boolean;
  readonly pinUntil?: number;
  /** No other instance does this work, so a look in Redis and a lease would cost more than they save. */
  readonly isUncontested?: boolean;
}

export interface Found {
  readonly entry: Entry;
  readonly source: Source;
}

/** Set by the jobs that follow a cache's traffic. */
export interface Observers {
  /** Entries that were read since hot detection last emptied this. */
  touched?: Entry[];
  onDue?: (entry: Entry) => void;
  onReload?: (previous: Entry, entry: Entry) => void;
}

const LIVE: Need = { priority: 'live' };

/**
 * The one way into a cache, for reads, warm-ups and refreshes alike:
 *
 *     memory → existence filter → single flight → Redis (get or lease) → batch → bulkhead → Postgres
 */
export class ReadPath {
  readonly counts = { memory: 0, redis: 0, database: 0, stale: 0, filtered: 0, unavailable: 0 };
  readonly observers: Observers = { touched: undefined, onDue: undefined, onReload: undefined };

  constructor(readonly parts: Parts) {}

  get name(): string {
    return this.parts.definition.name;
  }

  /** A fresh entry from memory, if there is one to be had without waiting. */
  hit(id: string, isCounted = true): Entry | undefined {
    const { shelf, clock, feed, definition } = this.parts;
    const entry = shelf.get(id);
    if (entry === undefined || definition.policy === 'version') return undefined;
    const arrival = clock.elapsedAtMost();
    if (definition.policy === 'event' ? !feed.isCurrent(arrival) : feed.isWorthWaitingFor(arrival))
      return undefined;
    const now = arrival + clock.offset;
    if (!this.isUsable(entry, now)) return undefined;
    if (isCounted) {
      this.counts.memory++;
      this.noteRead(entry, now);
    }
    return entry;
  }

  /** Whether the existence filter can refuse the key without waiting. */
  refuses(id: string): boolean {
    const { feed, clock, excludes, verdicts } = this.parts;
    return (
      excludes !== undefined &&
      feed.isCurrent(clock.elapsedAtMost()) &&
      verdicts.canVouch &&
      this.isFiltered(id)
    );
  }

  async read(id: string, acceptsStale: boolean): Promise<Answer<unknown>> {
    const { definition, feed, verdicts, clock } = this.parts;
    const arrival = clock.elapsedAtMost();
    try {
      // The other policies can do without the feed, but it brings their explicit invalidations.
      if (definition.policy !== 'event' && feed.isWorthWaitingFor(arrival)) await feed.waitBriefly();
      if (definition.policy === 'version') return await this.readByVersion(id);
      if (definition.policy === 'ttl' || feed.isCurrent(arrival) || (await feed.becomeCurrent())) {
        if (!verdicts.canVouch) return this.serve(await this.loadAfresh(id));
        const held = this.held(id, LIVE);
        if (!held && this.isFiltered(id)) return KNOWN_ABSENT;
        return this.serve(held ?? (await this.obtain(id, LIVE)));
      }
      // The feed is down, so only a load of our own can be known to be fresh.
      const held = acceptsStale ? this.held(id, LIVE) : undefined;
      return held && this.mayServeStale(held.entry)
        ? this.serveStale(held.entry)
        : this.serve(await this.loadInDoubt(id));
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      const lastKnown =
        acceptsStale && definition.policy !== 'version' ? await this.lastKnown(id) : undefined;
      if (lastKnown) return this.serveStale(lastKnown);
      this.counts.unavailable++;
      throw error;
    }
  }

  /** What memory holds, if it meets the need as of the feed's last poll. */
  held(id: string, need: Need): Found | undefined {
    const entry = this.parts.shelf.get(id);
    if (!entry || !meets(entry, need) || !this.isUsable(entry, this.parts.clock.now())) return undefined;
    return { entry, source: 'memory' };
  }

  isUsable(entry: Entry, now: number): boolean {
    return now < entry.endsAt && this.parts.verdicts.isUnchanged(entry);
  }

  /**
   * A fill that was already running may have read the row before a change that this caller must see.
   * The next one cannot have, so even a key under constant writes is answered within two loads.
   */
  obtain(id: string, need: Need): Promise<Found> {
    const running = this.join(id, need);
    if (!running) return this.takeOff(id, need);
    const accepts = this.acceptance(need);
    if (need.priority === 'live') this.parts.origin.entries.hurry(id);
    return running.then((found) =>
      accepts(found.entry) ? found : (this.join(id, need) ?? this.takeOff(id, need)),
    );
  }

  /** Puts an entry in memory, where it takes over its predecessor's pin. */
  keep(entry: Entry, need: Need): Entry {
    const { shelf, lifetime, clock } = this.parts;
    const held = shelf.get(entry.id);
    if (held && held !== entry && held.hasSameValueAs(entry)) entry.serial = held.serial;
    const inherited = held?.pinnedUntil ?? 0;
    const { pinUntil = inherited } = need;
    // A reload for one pin must not cut a longer one short.
    lifetime.schedule(entry, held === entry ? pinUntil : Math.max(pinUntil, inherited));
    const isPinned = entry.pinnedUntil > 0 && entry.pinnedUntil > clock.now();
    shelf.put(entry, entry.isAbsent ? 'absent' : isPinned ? 'pinned' : need.isHot ? 'hot' : 'new');
    return entry;
  }

  private join(id: string, { priority }: Need): Promise<Found> | undefined {
    return this.parts.flights.join(id, priority, () => this.loadAfresh(id));
  }

  private takeOff(id: string, need: Need): Promise<Found> {
    return this.parts.flights.start(id, need.priority, (flight) => this.fill(id, need, flight));
  }

  private async fill(id: string, need: Need, flight: Urgency): Promise<Found> {
    const { shared, origin, shelf } = this.parts;
    const adopted =
      shared.isWorthTrying && !need.isUncontested
        ? await shared.adoptOrLead(id, flight, this.acceptance(need))
        : undefined;
    if (adopted) return { entry: this.keep(adopted, need), source: 'redis' };

    let entry: Entry;
    try {
      entry = await origin.entries.ask(id, flight.priority);
    } catch (error) {
      shared.release(id);
      throw error;
    }
    const previous = shelf.get(id);
    if (previous) this.observers.onReload?.(previous, entry);
    const stored = shared.store(this.keep(entry, need));
    // Background work waits for Redis, so that it cannot outrun it.
    if (flight.priority === 'background') await stored;
    return { entry, source: 'database' };
  }

  /** For a caller who arrives now: an entry that is unchanged, or that saw all that the caller must see. */
  private acceptance(need: Need): (entry: Entry) => boolean {
    const { feed, clock, verdicts } = this.parts;
    const arrival: Stamp = feed.stamp;
    const now = clock.now();
    return (entry) =>
      meets(entry, need) &&
      now < entry.endsAt &&
      ((entry.stamp.epoch === arrival.epoch && entry.stamp.position >= arrival.position) ||
        verdicts.isUnchanged(entry));
  }

  private async readByVersion(id: string): Promise<Answer<unknown>> {
    const version = await this.parts.origin.versions.ask(id, 'live');
    if (version === undefined) {
      this.counts.database++;
      return new Answer('database', KNOWN_ABSENT.content);
    }
    const need = { ...LIVE, version };
    const found = this.held(id, need) ?? (await this.obtain(id, need));
    // Another version is either newer, or was adopted for a reader who came before us. A load settles which.
    return this.serve(
      found.entry.version === version || found.source === 'database' ? found : await this.loadAfresh(id),
    );
  }

  private async loadAfresh(id: string): Promise<Found> {
    return { entry: this.keep(await this.parts.origin.entries.ask(id, 'live'), LIVE), source: 'database' };
  }

  /** With the feed down, Postgres is probably down too, and a reader should hear that soon. */
  private loadInDoubt(id: string): Promise<Found> {
    const { clock, settings } = this.parts;
    const giveUp = () => new UnavailableError('Postgres is out of reach.');
    return withDeadline(clock, settings.database.timeout / 4, this.loadAfresh(id), giveUp);
  }

  private isFiltered(id: string): boolean {
    const isFiltered = this.parts.excludes?.(id) ?? false;
    if (isFiltered) this.counts.filtered++;
    return isFiltered;
  }

  private async lastKnown(id: string): Promise<Entry | undefined> {
    const held = this.parts.shelf.get(id);
    const entry = held ?? (await this.parts.shared.read(id, 'live'));
    return entry && this.mayServeStale(entry) ? entry : undefined;
  }

  /** An absence has no way to say that it is stale, and what is gone must stay gone. */
  private mayServeStale(entry: Entry): boolean {
    const { verdicts, feed, clock, settings } = this.parts;
    if (entry.isAbsent || verdicts.isGone(entry)) return false;
    const now = clock.now();
    const staleFor = Math.min(now - entry.loadedAt, this.isUsable(entry, now) ? feed.lag : Infinity);
    return staleFor <= settings.maxStaleIfError;
  }

  private serveStale(entry: Entry): Answer<unknown> {
    return this.serve({ entry, source: 'stale' });
  }

  private serve({ entry, source }: Found): Answer<unknown> {
    this.counts[source]++;
    // The read that brought an entry in says nothing yet about whether it will be read again.
    if (source === 'memory') this.noteRead(entry, this.parts.clock.now());
    else this.noteTraffic(entry);
    return new Answer(source, entry, this);
  }

  private noteRead(entry: Entry, now: number): void {
    this.parts.shelf.use(entry);
    this.noteTraffic(entry);
    if (now >= entry.dueAt) this.observers.onDue?.(entry);
  }

  private noteTraffic(entry: Entry): void {
    const { touched } = this.observers;
    if (touched !== undefined && !entry.isAbsent && entry.reads++ === 0) touched.push(entry);
  }
}

function meets(entry: Entry, { loadedAfter, version }: Need): boolean {
  return (
    (loadedAfter === undefined || entry.loadedAt > loadedAfter) &&
    (version === undefined || entry.version === version)
  );
}
