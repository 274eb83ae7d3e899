import type { Entry } from './entry.js';
import { BUFFER_OVERHEAD, unpooled } from './ready-body.js';

/**
 * Records come from Redis as slices of the socket's chunks, and to copy each one out is a third of what a
 * warm-up costs. So entries go on sharing a chunk, as a slab, for as long as they all stay in memory untouched.
 * One survivor would keep the whole chunk alive, uncounted, so once any of them leaves they all get copies.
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
    if (waste > 0 || !areAllHeld) breakUp(slab);
    else if (slab.length > 1) for (const entry of slab) entry.slab = slab;
  }
}

export function breakUp(slab: readonly Entry[]): void {
  for (const entry of slab) {
    entry.slab = undefined;
    entry.record = unpooled(entry.record);
  }
}
