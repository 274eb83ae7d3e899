import { Resident } from '../stores/queue.js';
import type { Stamp } from '../freshness/stamp.js';
import { Entry, type Kind, sizeOfEntry } from './entry.js';

/**
 * Warmed entries that nobody has read yet, as records in one buffer. Objects and a buffer for each would be most
 * of what a warm-up costs, and would lengthen every garbage collection after it.
 *
 * It is charged what its entries would be, so that to unpack them needs no more room.
 */
export class Pack extends Resident {
  /** `undefined` where an entry has left. */
  readonly ids: (string | undefined)[] = [];
  readonly stamps: Stamp[] = [];
  count = 0;
  private readonly starts: number[] = [];
  private readonly lengths: number[] = [];
  private recordBytes = 0;
  private entryBytes = 0;

  constructor(
    id: string,
    private bytes: Buffer,
    readonly pinnedUntil: number,
    private readonly kind: Kind,
    override readonly onLeave: () => void,
  ) {
    super(id, 0);
  }

  /** What memory should count for it. */
  get charge(): number {
    return Math.max(this.entryBytes, this.bytes.length);
  }

  /** Its record must be a slice of the pack's buffer. */
  add({ id, stamp, record, size }: Entry): void {
    this.ids.push(id);
    this.stamps.push(stamp);
    this.starts.push(record.byteOffset);
    this.lengths.push(record.length);
    this.count++;
    this.recordBytes += record.length;
    this.entryBytes += size;
  }

  /** A new object each time, whose record is still the pack's. */
  entryAt(slot: number): Entry {
    const start = this.starts[slot] as number;
    const record = this.bytes.subarray(start, start + (this.lengths[slot] as number));
    const entry = new Entry(this.ids[slot] as string, this.stamps[slot] as Stamp, record, this.kind);
    entry.pin(this.pinnedUntil);
    return entry;
  }

  remove(id: string): void {
    const slot = this.ids.indexOf(id);
    const length = this.lengths[slot] as number;
    this.ids[slot] = undefined;
    this.lengths[slot] = 0;
    this.count--;
    this.recordBytes -= length;
    this.entryBytes -= sizeOfEntry(id, length);
    this.trim();
  }

  /** Moves to a smaller buffer once half of its own is unused. */
  trim(): void {
    if (this.recordBytes * 2 > this.bytes.length) return;
    const bytes = Buffer.allocUnsafeSlow(this.recordBytes);
    let used = 0;
    this.lengths.forEach((length, slot) => {
      const start = this.starts[slot] as number;
      this.starts[slot] = used;
      if (length > 0) used += this.bytes.copy(bytes, used, start, start + length);
    });
    this.bytes = bytes;
  }
}
