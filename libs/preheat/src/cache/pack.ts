import type { Stamp } from '../freshness/stamp.js';
import { Resident } from '../stores/queue.js';
import { quickHash } from '../stores/quick-hash.js';
import { Entry, type Kind, sizeOfEntry } from './entry.js';

/** The share of its buffer that may be unused, before the records that are left move out of it. */
const MOST_WASTE = 1 / 4;

/** Keeps a pack's keys and its place in memory in step with it. */
export interface PackOwner {
  register(pack: Pack, id: string): void;
  standAlone(entry: Entry): Entry;
  resize(pack: Pack): void;
  drop(pack: Pack): void;
}

/**
 * Warmed records in one buffer, which get their entries when they are first read. Objects and a buffer for each
 * would be most of what a warm-up costs, and would lengthen every garbage collection after it.
 *
 * An entry that was unpacked keeps its record here. So the pack stays in memory, and is charged for the bytes
 * that nobody uses any more, and for what its packed entries will take.
 */
export class Pack extends Resident {
  /** Of the packed records, by slot. */
  readonly ids: (string | undefined)[] = [];
  readonly stamps: Stamp[] = [];
  private count = 0;
  /** To search the ids themselves would take a trip to RAM for each. */
  private readonly hashes: number[] = [];
  private readonly starts: number[] = [];
  private readonly lengths: number[] = [];
  private readonly unpacked = new Set<Entry>();
  private waste: number;
  private reserved = 0;

  constructor(
    id: string,
    private bytes: Buffer,
    readonly pinnedUntil: number,
    private readonly kind: Kind,
    private readonly owner: PackOwner,
  ) {
    super(id, 0);
    this.waste = bytes.length;
  }

  get charge(): number {
    return this.reserved + this.waste;
  }

  /** Those that are packed. */
  override get entries(): number {
    return this.count;
  }

  get isEmpty(): boolean {
    return this.count === 0 && this.unpacked.size === 0;
  }

  holds(record: Buffer): boolean {
    return record.buffer === this.bytes.buffer;
  }

  /** For a record that it `holds`. */
  add(id: string, stamp: Stamp, record: Buffer): void {
    this.owner.register(this, id);
    this.ids.push(id);
    this.hashes.push(quickHash(id));
    this.stamps.push(stamp);
    this.starts.push(record.byteOffset);
    this.lengths.push(record.length);
    this.count++;
    this.waste -= record.length;
    this.reserved += sizeOfEntry(id, record.length);
  }

  /** For a key that is packed here. */
  slotOf(id: string): number {
    const hash = quickHash(id);
    let slot = -1;
    do slot = this.hashes.indexOf(hash, slot + 1);
    while (slot >= 0 && this.ids[slot] !== id);
    return slot;
  }

  /** A new object each time. */
  entryAt(slot: number): Entry {
    const entry = new Entry(
      this.ids[slot] as string,
      this.stamps[slot] as Stamp,
      this.recordAt(slot),
      this.kind,
    );
    entry.pin(this.pinnedUntil);
    return entry;
  }

  /** `entry` stands for its slot from now on. */
  handOver(entry: Entry): void {
    const slot = this.slotOf(entry.id);
    const length = this.lengths[slot] as number;
    this.ids[slot] = undefined;
    this.count--;
    this.reserved -= sizeOfEntry(entry.id, length);
    if (this.holds(entry.record)) {
      this.unpacked.add(entry);
      entry.pack = this;
    } else {
      this.waste += length;
      entry.ownRecord();
    }
    this.owner.resize(this);
  }

  /** For an unpacked entry that has left memory. */
  release(entry: Entry): void {
    entry.pack = undefined;
    this.unpacked.delete(entry);
    this.waste += entry.record.length;
    this.owner.resize(this);
  }

  trim(): void {
    if (this.waste <= this.bytes.length * MOST_WASTE) return;
    this.moveUnpackedOut();
    const slots = [...this.ids.keys()].filter((slot) => this.ids[slot] !== undefined);
    const records = slots.map((slot) => this.recordAt(slot));
    this.bytes = Buffer.allocUnsafeSlow(records.reduce((sum, { length }) => sum + length, 0));
    let used = 0;
    slots.forEach((slot, at) => {
      this.starts[slot] = used;
      used += (records[at] as Buffer).copy(this.bytes, used);
    });
    this.waste = 0;
  }

  /** So that a sale which outgrows its room loses one pin at a time. */
  override leastPart(): Resident {
    return this.owner.standAlone(this.entryAt(this.ids.findLastIndex((id) => id !== undefined)));
  }

  override onLeave(): void {
    this.moveUnpackedOut();
    this.owner.drop(this);
  }

  private recordAt(slot: number): Buffer {
    const start = this.starts[slot] as number;
    return this.bytes.subarray(start, start + (this.lengths[slot] as number));
  }

  private moveUnpackedOut(): void {
    for (const entry of this.unpacked) {
      entry.pack = undefined;
      entry.ownRecord();
    }
    this.unpacked.clear();
  }
}
