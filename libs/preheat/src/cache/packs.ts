import type { MemoryStore, Partition, Standing } from '../stores/memory.js';
import type { Entry, Kind } from './entry.js';
import { Pack } from './pack.js';

/** Fewer entries save nothing. */
const FEWEST_ENTRIES = 8;
/** A pack is evicted whole, so it must be small beside memory. */
const LARGEST_SHARE = 1 / 16;

/** One cache's packs, by the keys in them. */
export class Packs {
  private readonly byKey = new Map<string, Pack>();
  private readonly partition: Partition<Pack>;
  private made = 0;

  constructor(
    name: string,
    private readonly store: MemoryStore,
    private readonly kind: Kind,
  ) {
    this.partition = store.partition(`${name} (packs)`);
  }

  /** Of entries. */
  get count(): number {
    return this.byKey.size;
  }

  of(id: string): Pack | undefined {
    return this.byKey.get(id);
  }

  peek(id: string): Entry | undefined {
    const pack = this.byKey.get(id);
    return pack?.entryAt(pack.ids.indexOf(id));
  }

  /** A stamp that the visitor raises stays raised. */
  *entries(): Generator<Entry> {
    for (const pack of this.partition.values()) {
      for (let slot = 0; slot < pack.ids.length && pack.queue; slot++) {
        if (pack.ids[slot] === undefined) continue;
        const entry = pack.entryAt(slot);
        yield entry;
        pack.stamps[slot] = entry.stamp;
      }
    }
  }

  /** For entries that are new to memory, and share one buffer and one pin. False if they are better kept singly. */
  add(entries: readonly Entry[], standing: Standing): boolean {
    const { store, byKey } = this;
    const size = entries.reduce((sum, entry) => sum + entry.size, 0);
    if (entries.length < FEWEST_ENTRIES || size > store.capacity * LARGEST_SHARE) return false;
    if (standing === 'pinned' && !store.hasRoomToPin(size * 2)) return false;

    const { record, pinnedUntil } = entries[0] as Entry;
    const onLeave = () => this.forget(pack);
    const pack = new Pack(String(++this.made), Buffer.from(record.buffer), pinnedUntil, this.kind, onLeave);
    for (const entry of entries) {
      // A key may be given twice.
      if (byKey.size < byKey.set(entry.id, pack).size) pack.add(entry);
    }
    pack.trim();
    pack.size = pack.charge;
    this.partition.put(pack, standing);
    return true;
  }

  remove(pack: Pack, id: string): void {
    this.byKey.delete(id);
    pack.remove(id);
    if (pack.count === 0) this.partition.forget(pack.id);
    this.store.grow(pack, pack.charge - pack.size);
  }

  private forget({ ids, count }: Pack): void {
    for (const id of ids) if (id !== undefined) this.byKey.delete(id);
    // Memory has counted the pack as one.
    if (count > 0) this.store.evictions += count - 1;
  }
}
