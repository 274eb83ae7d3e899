import type { MemoryStore, Partition, Standing } from '../stores/memory.js';
import type { Entry, Kind } from './entry.js';
import { Pack, type PackOwner } from './pack.js';

/** Fewer entries save nothing. */
const FEWEST_ENTRIES = 8;
/** A pack is evicted whole, so it must be small beside memory. */
const LARGEST_SHARE = 1 / 16;

/** One cache's packs, by the keys in them. */
export class Packs implements PackOwner {
  private readonly byKey = new Map<string, Pack>();
  private readonly partition: Partition<Pack>;
  private made = 0;

  constructor(
    name: string,
    private readonly store: MemoryStore,
    private readonly kind: Kind,
    private readonly putBeside: (entry: Entry, pack: Pack) => void,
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
    return pack?.entryAt(pack.slotOf(id));
  }

  /** Of the packs that there are now. A stamp that the visitor raises stays raised. */
  *entries(): Generator<Entry> {
    for (const pack of Array.from(this.partition.values())) {
      for (let slot = 0; slot < pack.ids.length && pack.queue; slot++) {
        if (pack.ids[slot] === undefined) continue;
        const entry = pack.entryAt(slot);
        yield entry;
        pack.stamps[slot] = entry.stamp;
      }
    }
  }

  /** For keys that are new to memory, and whose records share this one's buffer. Call `admit` in the same turn. */
  open(record: Buffer, pinUntil: number): Pack {
    const pinnedUntil = this.kind.lifetime.pinFor(pinUntil);
    return new Pack(String(++this.made), Buffer.from(record.buffer), pinnedUntil, this.kind, this);
  }

  register(pack: Pack, id: string): void {
    this.byKey.set(id, pack);
  }

  /** False if its entries are better kept singly. The pack is then forgotten. */
  admit(pack: Pack, standing: Standing): boolean {
    const { store } = this;
    pack.trim();
    const size = (pack.size = pack.charge);
    const isWorthIt = pack.entries >= FEWEST_ENTRIES && size <= store.capacity * LARGEST_SHARE;
    const fits = isWorthIt && (standing !== 'pinned' || store.hasRoomToPin(size));
    if (fits) this.partition.put(pack, standing);
    else this.drop(pack);
    return fits;
  }

  /** Gives an entry from `peek` a place of its own in memory. Any other stays as it is. */
  standAlone(entry: Entry): Entry {
    const pack = this.byKey.get(entry.id);
    if (!pack) return entry;
    this.byKey.delete(entry.id);
    this.putBeside(entry, pack);
    pack.handOver(entry);
    return entry;
  }

  resize(pack: Pack): void {
    pack.trim();
    this.store.resize(pack, pack.charge);
    if (pack.isEmpty) this.partition.forget(pack.id);
    // Only its packed entries have a claim to a pin.
    else if (pack.entries === 0 && this.store.isPinned(pack)) this.store.unpin(pack);
  }

  drop({ ids }: Pack): void {
    for (const id of ids) if (id !== undefined) this.byKey.delete(id);
  }
}
