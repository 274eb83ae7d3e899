import type { Entry } from './entry.js';
import { BUFFER_OVERHEAD, unpooled } from './ready-body.js';
import type { Allocate } from './record.js';

const SLAB_SIZE = 64 * 1024;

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
 * A buffer for each record is a third of what a warm-up costs. So records that were cut from one slab, or from one
 * chunk of a reply from Redis, go on sharing it for as long as they all stay in memory untouched.
 * One survivor would keep the whole slab alive, uncounted, so once any of them leaves they all get copies.
 */
export function shareSlabs(entries: readonly Entry[]): void {
  for (let from = 0, to = 0; from < entries.length; from = to) {
    const { buffer } = (entries[from] as Entry).record;
    let waste = buffer.byteLength;
    let areAllHeld = true;
    for (let entry = entries[to]; entry?.record.buffer === buffer; entry = entries[++to]) {
      waste -= entry.record.length + BUFFER_OVERHEAD / 2;
      areAllHeld &&= entry.queue !== undefined;
    }
    const slab = entries.slice(from, to);
    if (waste > 0 || (!areAllHeld && slab.length > 1)) breakUp(slab);
    else if (slab.length > 1) for (const entry of slab) entry.slab = slab;
  }
}

export function breakUp(slab: readonly Entry[]): void {
  for (const entry of slab) {
    entry.slab = undefined;
    entry.record = unpooled(entry.record);
  }
}
