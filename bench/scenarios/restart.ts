import { inParallel, percentWhere } from '../harness/collections.js';
import { cacheStatusOf, type Instance } from '../harness/instance.js';
import { productPath, type Trace } from '../harness/keys.js';
import type { Lab, Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import type { Site } from '../harness/site.js';

const [BEFORE, AFTER] = [30_000, 5_000];
const NEVER_RESTARTED = 'never restarted';

const MEASURES = {
  memory: 'memory hits, %',
  anywhere: 'memory or Redis hits, %',
  startUp: 'product queries before ready',
  productQueries: 'product queries after',
  statements: 'all statements after',
} as const;

export const restart: Scenario = {
  about: 'An instance is replaced 30,000 requests into the first trace; the next 5,000 requests',
  async run(lab) {
    const [trace] = lab.options.traces;
    if (!trace) return [];
    if (trace.ids.length < BEFORE + AFTER)
      throw new Error(`${trace.name} needs ${BEFORE + AFTER} keys or more.`);

    const steady = await after(lab, trace, async (_, first) => first);
    const cold = await after(lab, trace, (site) => replace(site, 'kept', true));
    const rows: Row[] = [];
    for (const redis of ['kept', 'emptied'] as const) {
      const warm = await after(lab, trace, (site) => replace(site, redis, false));
      for (const key of Object.keys(MEASURES) as (keyof typeof MEASURES)[]) {
        rows.push({
          measure: `${trace.name}, Redis ${redis}: ${MEASURES[key]}`,
          values: {
            preheat: warm[key],
            [NEVER_RESTARTED]: steady[key],
            ...(redis === 'kept' && { 'without warm-up': cold[key] }),
          },
          targets: key === 'memory' ? [{ atLeast: steady.memory - 2 }] : [],
        });
      }
    }
    return rows;
  },
};

async function replace(site: Site, redis: 'kept' | 'emptied', onDemand: boolean): Promise<Instance> {
  await site.stopInstances();
  if (redis === 'emptied') await site.redis.command('FLUSHALL');
  return site.start({ onDemand });
}

/** Plays the first part of the trace, and counts the second on the instance that `next` gives. */
async function after(lab: Lab, trace: Trace, next: (site: Site, first: Instance) => Promise<Instance>) {
  const replay = (instance: Instance, ids: string[]) =>
    inParallel(ids, 16, async (id) => cacheStatusOf(await instance.expect(productPath(id))));
  const site = await lab.site('preheat', trace.products);
  const first = await site.start();
  await replay(first, trace.ids.slice(0, BEFORE));

  const sinceStart = await site.database.startCounting();
  const successor = await next(site, first);
  const startUp = (await sinceStart()).productQueries;
  const sinceReady = await site.database.startCounting();
  const sources = await replay(successor, trace.ids.slice(BEFORE, BEFORE + AFTER));
  const counts = await sinceReady();
  await lab.clear();
  return {
    ...counts,
    startUp,
    memory: percentWhere(sources, (source) => source.includes('memory')),
    anywhere: percentWhere(sources, (source) => source.includes('hit')),
  };
}
