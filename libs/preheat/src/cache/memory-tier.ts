import type { Feed } from '../freshness/feed.js';
import { type MemoryStore, Partition, type Standing } from '../stores/memory.js';
import type { Clock } from '../time/clock.js';
import { inTurns } from '../time/in-turns.js';
import type { Entry, Kind } from './entry.js';
import type { Pack } from './pack.js';
import { Packs } from './packs.js';
import { SLAB_SIZE } from './record.js';

export interface KeepOptions {
  /** Skips probation. */
  readonly isHot?: boolean;
  readonly pinUntil?: number;
}

/** One cache's entries in this instance's memory. The caller judges each entry that it gets. */
export class MemoryTier extends Partition<Entry> {
  readonly packs: Packs;

  constructor(
    name: string,
    store: MemoryStore,
    kind: Kind,
    private readonly feed: Feed,
    private readonly clock: Clock,
    /** Every entry is pinned, and no key in particular. */
    private readonly pinsAll: boolean,
  ) {
    super(name, store);
    this.packs = new Packs(name, store, kind, (entry, pack) => this.putBeside(entry, pack));
  }

  override get count(): number {
    return super.count + this.packs.count;
  }

  /** An entry that was packed stands alone from then on. */
  override get(id: string): Entry | undefined {
    return super.get(id) ?? this.unpack(id);
  }

  /** For jobs. It leaves an entry packed, and then gives a new object each time. */
  peek(id: string): Entry | undefined {
    return super.get(id) ?? this.packs.peek(id);
  }

  has(id: string): boolean {
    return (super.get(id) ?? this.packs.of(id)) !== undefined;
  }

  /** Whether the key has a value here, and a pin that found room and lasts until then. */
  isPinned(id: string, until: number): boolean {
    const held = this.packs.of(id) ?? super.get(id);
    if (!held || ('isAbsent' in held && held.isAbsent)) return false;
    return held.pinnedUntil >= until && this.store.isPinned(held);
  }

  /** As `peek` gives them. */
  override *values(): Generator<Entry> {
    yield* this.packs.entries();
    yield* super.values();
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

  /** Whether a batch with this key is likely to be packed. If not, its records are better off in buffers of their own. */
  wouldPack(id: string, { pinUntil = 0 }: KeepOptions): boolean {
    return !this.has(id) && (pinUntil === 0 || this.store.hasRoomToPin(SLAB_SIZE));
  }

  /** As `keep`, for entries that no reader waits for. New ones whose records share a buffer are packed. */
  keepUnread(entries: readonly Entry[], options: KeepOptions): void {
    const singles: Entry[] = [];
    let pack: Pack | undefined;
    for (const entry of entries) {
      const { id, stamp, record } = entry;
      entry.pin(options.pinUntil ?? 0);
      const isSlice = record.length < record.buffer.byteLength;
      if (!isSlice || entry.isAbsent || entry.keptIn !== 'everywhere' || this.has(id)) {
        singles.push(entry);
        continue;
      }
      if (!pack?.holds(record)) {
        if (pack) this.keepPack(pack, options);
        pack = this.packs.open(record, entry.pinnedUntil);
      }
      pack.add(id, stamp, record);
    }
    if (pack) this.keepPack(pack, options);
    for (const entry of singles) this.keep(entry, options);
  }

  keepPack(pack: Pack, options: KeepOptions): void {
    if (this.packs.admit(pack, this.standingOf(pack.pinnedUntil, options.isHot))) return;
    for (const slot of pack.ids.keys()) this.keep(pack.entryAt(slot), options);
  }

  /** Sets an entry's pin, which may shorten it. 0 ends it. */
  pin(entry: Entry, until: number, isHot = false): void {
    entry.pin(until);
    if (!entry.isKept) return;
    this.packs.standAlone(entry);
    if (!entry.pack) entry.ownRecord();
    const standing = this.standingOf(entry.pinnedUntil, isHot);
    const isForgettable = entry.isAbsent && !(standing === 'pinned' && this.holdsPinFor(entry.id));
    this.put(entry, isForgettable ? 'absent' : standing);
  }

  /** Gives the entries that were pinned. */
  unpin(ids: readonly string[]): Entry[] {
    const pinned = ids.flatMap((id) => this.get(id) ?? []).filter(({ pinnedUntil }) => pinnedUntil > 0);
    for (const entry of pinned) this.pin(entry, 0);
    return pinned;
  }

  /** Visits about as many entries as there are now, however many come meanwhile. */
  async visit(visit: (entry: Entry) => void): Promise<void> {
    await inTurns(this.packs.entries(), visit);
    await inTurns(super.values(), visit, super.count);
  }

  /** Goes on to the value that follows an entry's expiry. That takes no load. */
  advance(entry: Entry): Entry {
    const next = entry.successor();
    if (super.get(entry.id) === entry) this.keep(next, {});
    return next;
  }

  private unpack(id: string): Entry | undefined {
    const entry = this.packs.peek(id);
    return entry && this.packs.standAlone(entry);
  }

  private standingOf(pinnedUntil: number, isHot = false): Standing {
    const isPinned = pinnedUntil > 0 && pinnedUntil > this.clock.elapsedAtMost() + this.clock.offset;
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
