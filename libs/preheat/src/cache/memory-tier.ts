import type { Feed } from '../freshness/feed.js';
import { type MemoryStore, Partition, type Standing } from '../stores/memory.js';
import type { Clock } from '../time/clock.js';
import { inTurns } from '../time/in-turns.js';
import type { Entry } from './entry.js';

export interface KeepOptions {
  /** Skips probation. */
  readonly isHot?: boolean;
  readonly pinUntil?: number;
}

/** One cache's entries in this instance's memory. The caller judges each entry that it gets. */
export class MemoryTier extends Partition<Entry> {
  constructor(
    name: string,
    store: MemoryStore,
    private readonly feed: Feed,
    private readonly clock: Clock,
    /** Every entry is pinned, and no key in particular. */
    private readonly pinsAll: boolean,
  ) {
    super(name, store);
  }

  /**
   * Puts a new entry in its predecessor's place, and gives the one that memory then holds.
   * A reload for one pin must not cut a longer one short.
   */
  keep(entry: Entry, { isHot, pinUntil = 0 }: KeepOptions): Entry {
    const held = this.get(entry.id);
    if (held && this.hasOvertaken(held, entry)) entry = held;
    if (held && held !== entry) {
      if (held.hasSameValueAs(entry)) entry.serial = held.serial;
      else this.store.replacements++;
    }
    this.pin(entry, Math.max(pinUntil, held?.pinnedUntil ?? 0), isHot);
    return entry;
  }

  /** Sets an entry's pin, which may shorten it. 0 ends it. */
  pin(entry: Entry, until: number, isHot = false): void {
    entry.pin(until);
    if (!entry.isKept) return;
    entry.ownRecord();
    this.put(entry, this.standingOf(entry, isHot));
  }

  /** Gives the entries that were pinned. */
  unpin(ids: readonly string[]): Entry[] {
    const pinned = ids.flatMap((id) => this.get(id) ?? []).filter(({ pinnedUntil }) => pinnedUntil > 0);
    for (const entry of pinned) this.pin(entry, 0);
    return pinned;
  }

  /** Visits about as many entries as there are now, however many come meanwhile. */
  visit(visit: (entry: Entry) => void): Promise<void> {
    return inTurns(this.values(), visit, this.count);
  }

  /** Goes on to the value that follows an entry's expiry. That takes no load. */
  advance(entry: Entry): Entry {
    const next = entry.successor();
    if (this.get(entry.id) === entry) this.keep(next, {});
    return next;
  }

  private standingOf({ id, pinnedUntil, isAbsent }: Entry, isHot: boolean): Standing {
    const isPinned = pinnedUntil > 0 && pinnedUntil > this.clock.elapsedAtMost() + this.clock.offset;
    if (isAbsent) return isPinned && this.holdsPinFor(id) ? 'pinned' : 'absent';
    return isPinned ? 'pinned' : isHot ? 'hot' : 'new';
  }

  /** A pinned key whose row is hidden for a while must not lose its pin to a flood of other absences. */
  private holdsPinFor(id: string): boolean {
    const held = this.get(id);
    return !this.pinsAll && held !== undefined && this.store.isPinned(held);
  }

  /**
   * A slow load reads price 10 → a writer commits 12 → a quick load stores 12 → the slow one must not put 10 back.
   * Times alone cannot tell, since another instance's clock, or Postgres's own, may have been ahead.
   */
  private hasOvertaken(held: Entry, entry: Entry): boolean {
    if (held.stamp.epoch !== entry.stamp.epoch) return held.stamp.epoch === this.feed.stamp.epoch;
    const hasSeenAll = held.stamp.position >= entry.stamp.position;
    return hasSeenAll && held.loadedAt > entry.loadedAt && held.loadedAt <= this.clock.now();
  }
}
