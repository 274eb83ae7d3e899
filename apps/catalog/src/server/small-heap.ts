import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';

const YOUNG_LIMIT = '--max-semi-space-size';
/** The most that waits for a full collection. Less slows Redis hits. */
const GARBAGE = 32 * 2 ** 20;
const LEAST_GROWTH_PERCENT = 20;

/**
 * V8 sizes its heap by the machine's memory, and would let garbage pile up to several times the cache's cap.
 * Call this before anything else has started: it may begin the process anew, under the same process id.
 */
export function keepHeapSmall(): void {
  limitYoungGeneration();
  // After a slow spell V8 would take a request's objects for long-lived, and from then on make them in the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  limitGrowth();
  new PerformanceObserver((list) => {
    const collections = list.getEntries() as { detail?: NodeGCPerformanceDetail }[];
    if (collections.some(({ detail }) => detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR)) limitGrowth();
  }).observe({ type: 'gc' });
}

/** V8 takes only a percentage. Any fixed one would leave a small heap no room, or give a large one too much. */
function limitGrowth(): void {
  // It begins to collect while there is still room for all of the young generation.
  const young =
    getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;
  const percent = Math.round((100 * (GARBAGE + young)) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, LEAST_GROWTH_PERCENT), 300)}`);
}

/**
 * The young generation may take up to 192 MB, and only the command line can limit it. Node 20 has no `execve`,
 * so `npm start` gives the flag itself.
 */
function limitYoungGeneration(): void {
  const { execve, execPath, execArgv, argv, env } = process as NodeJS.Process & {
    execve?: (file: string, parameters: string[], env: NodeJS.ProcessEnv) => never;
  };
  const isLimited = [...execArgv, env.NODE_OPTIONS ?? ''].some((flags) => flags.includes(YOUNG_LIMIT));
  // A channel to a parent process would not survive.
  if (!isLimited && !process.channel && process.platform !== 'win32')
    execve?.(execPath, [execPath, `${YOUNG_LIMIT}=8`, ...execArgv, ...argv.slice(1)], env);
}
