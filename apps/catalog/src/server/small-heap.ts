import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** The room for garbage between two full collections: the larger of these. */
const ROOM = { bytes: 48 * 2 ** 20, percent: 20 };

/**
 * V8 sizes its heap by the machine's memory, and would let garbage pile up to several times the cache's cap.
 * It takes only a percentage, and one that suits a large heap has a small one collected in full every second.
 */
function limitGrowth(): void {
  const percent = Math.round((100 * ROOM.bytes) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.max(percent, ROOM.percent)}`);
}

limitGrowth();
new PerformanceObserver((list) => {
  const collections = list.getEntries() as { detail?: NodeGCPerformanceDetail }[];
  if (collections.some(({ detail }) => detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR)) limitGrowth();
}).observe({ type: 'gc' });

// After a slow spell V8 would take a request's objects for long-lived, and from then on make them in the old generation.
setFlagsFromString('--no-allocation-site-pretenuring');
