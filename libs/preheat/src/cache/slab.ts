import type { Entry } from './entry.js';
import { BUFFER_OVERHEAD, unpooled } from './ready-body.js';
import type { Allocate } from './record.js';

const SLAB_SIZE = 64 * 1024;
/** So many slabs may be alive for the sake of a part of their records. The rest of their bytes goes uncounted. */
const MOST_DWINDLING = 32;

export const ownBuffers: Allocate = (length) => Buffer.allocUnsafeSlow(length);

/** Cuts the records of one batch out of slabs. */
export function slabs(): Allocate {
  let slab: Buffer = Buffer.alloc(0);
  let used = 0;
  return (length) => {
    if (length > SLAB_SIZE / 16) return ownBuffers(length);
    if (used + length > slab.length) [slab, used] = [ownBuffers(SLAB_SIZE), 0];
    return slab.subarray(used, (used += length));
  };
}

/**
 * Entries whose records were cut from one buffer: a slab of ours, or a chunk of a reply from Redis. A buffer for
 * each record would be a third of what a warm-up costs.
 *
 * One survivor would keep the whole buffer alive, so once an entry has left, the others get copies. Not at once,
 * since entries that came together mostly leave together.
 */
export class Slab {
  private static readonly dwindling: Slab[] = [];
  private isDwindling = false;
  private isBroken = false;

  constructor(private readonly entries: readonly Entry[]) {
    for (const entry of entries) entry.slab = this;
  }

  onLeave(): void {
    if (this.isDwindling) return;
    this.isDwindling = true;
    if (Slab.dwindling.push(this) > MOST_DWINDLING) Slab.dwindling.shift()?.breakUp();
  }

  /** An entry that had left may be taken back, as by a warm-up that pins it. */
  onReturn(entry: Entry): void {
    if (this.isBroken) moveOut(entry);
  }

  breakUp(): void {
    this.isBroken = this.isDwindling = true;
    for (const entry of this.entries) if (entry.queue) moveOut(entry);
  }
}

function moveOut(entry: Entry): void {
  entry.slab = undefined;
  entry.moveTo(unpooled(entry.record));
}

/** Call it for entries that have just been offered to memory, in the order of their records. */
export function shareSlabs(entries: readonly Entry[]): void {
  for (let from = 0, to = 0; from < entries.length; from = to) {
    const { buffer } = (entries[from] as Entry).record;
    let waste = buffer.byteLength;
    for (let entry = entries[to]; entry?.record.buffer === buffer; entry = entries[++to])
      if (entry.queue) waste -= entry.record.length + BUFFER_OVERHEAD / 2;
    if (to - from === 1 && waste <= 0) continue;
    const slab = new Slab(entries.slice(from, to));
    if (buffer.byteLength > SLAB_SIZE && waste > 0) slab.breakUp();
    else if (waste > 0) slab.onLeave();
  }
}
