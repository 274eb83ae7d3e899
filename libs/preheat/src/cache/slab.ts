import type { MemoryStore } from '../stores/memory.js';
import type { Entry } from './entry.js';
import { BUFFER_OVERHEAD, unpooled } from './ready-body.js';
import type { Allocate } from './record.js';

const SLAB_SIZE = 64 * 1024;
/** So many slabs may be alive for the sake of a part of their records. The rest of their bytes goes uncounted. */
const MOST_DWINDLING = 32;

const dwindlingSlabs = new WeakMap<MemoryStore, Slab[]>();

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
  private isDwindling = false;
  private isBroken = false;

  /** `entries` are those that memory holds. */
  constructor(
    private entries: Entry[],
    private readonly store: MemoryStore,
  ) {}

  onLeave(entry: Entry): void {
    const at = this.entries.indexOf(entry);
    if (at >= 0) this.entries.splice(at, 1);
    this.dwindle();
  }

  /** An entry that had left may be taken back, as by a warm-up that pins it. */
  onReturn(entry: Entry): void {
    if (this.isBroken) moveOut(entry);
    else if (!entry.queue && !this.entries.includes(entry)) this.entries.push(entry);
  }

  dwindle(): void {
    if (this.isDwindling) return;
    this.isDwindling = true;
    const dwindling = dwindlingSlabs.get(this.store) ?? [];
    dwindlingSlabs.set(this.store, dwindling);
    if (dwindling.push(this) > MOST_DWINDLING) dwindling.shift()?.breakUp();
  }

  breakUp(): void {
    this.isBroken = this.isDwindling = true;
    for (const entry of this.entries) moveOut(entry);
    this.entries = [];
  }
}

function moveOut(entry: Entry): void {
  entry.slab = undefined;
  entry.moveTo(unpooled(entry.record));
}

/** Call it for entries that have just been offered to memory, in the order of their records. */
export function shareSlabs(entries: readonly Entry[], store: MemoryStore): void {
  for (let from = 0, to = 0; from < entries.length; from = to) {
    const { buffer } = (entries[from] as Entry).record;
    const held: Entry[] = [];
    let waste = buffer.byteLength;
    for (let entry = entries[to]; entry?.record.buffer === buffer; entry = entries[++to]) {
      if (!entry.queue) continue;
      held.push(entry);
      waste -= entry.record.length + BUFFER_OVERHEAD / 2;
    }
    if (to - from === 1 && waste <= 0) continue;
    const slab = new Slab(held, store);
    for (let at = from; at < to; at++) (entries[at] as Entry).slab = slab;
    if (buffer.byteLength > SLAB_SIZE && waste > 0) slab.breakUp();
    else if (waste > 0) slab.dwindle();
  }
}
