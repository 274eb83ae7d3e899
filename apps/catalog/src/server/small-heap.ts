import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';

const MB = 2 ** 20;
/** How much garbage may wait for a full collection: these bytes, or this share of a large heap. Less slows misses. */
const GARBAGE = { usual: { bytes: 32 * MB, percent: 20 }, scant: { bytes: 8 * MB, percent: 10 } };
/**
 * The process may have 250 MB on top of the cache's cap. It keeps to that only if garbage is scant from this size
 * on, which is before the cache is full: freed memory is seldom given back.
 */
const scantFrom = (cacheBytes: number) => 235 * MB + cacheBytes / 2;

/** V8 sizes its heap by the machine's memory, and would let garbage pile up to several times the cache's cap. */
export function keepHeapSmall(cacheBytes: number): void {
  // After a slow spell V8 would take a request's objects for long-lived, and from then on make them in the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  limitGrowth(cacheBytes);
  new PerformanceObserver((list) => {
    const collections = list.getEntries() as { detail?: NodeGCPerformanceDetail }[];
    if (collections.some(({ detail }) => detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR))
      limitGrowth(cacheBytes);
  }).observe({ type: 'gc' });
}

/** V8 takes only a percentage. Any fixed one would leave a small heap no room, or give a large one too much. */
function limitGrowth(cacheBytes: number): void {
  const garbage = process.memoryUsage.rss() > scantFrom(cacheBytes) ? GARBAGE.scant : GARBAGE.usual;
  // It begins to collect while there is still room for all of the young generation.
  const young =
    getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;
  const percent = Math.round((100 * (garbage.bytes + young)) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, garbage.percent), 300)}`);
}
