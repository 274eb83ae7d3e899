import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel, percentWhere } from '../harness/collections.js';
import { cacheStatusOf, type Instance } from '../harness/instance.js';
import { productPath, type Trace } from '../harness/keys.js';
import type { Lab, Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';

const [BEFORE, AFTER] = [30_000, 5_000];
/** Long enough for an instance to share its counts. */
const LULL_MS = 2_000;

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
    const rows: Row[] = [];
    for (const redis of ['kept', 'emptied'] as const) {
      const warm = await replace(lab, trace, { redis, onDemand: false });
      const cold = await replace(lab, trace, { redis, onDemand: true });
      for (const key of Object.keys(MEASURES) as (keyof typeof MEASURES)[]) {
        const measure = `${trace.name}, Redis ${redis}: ${MEASURES[key]}`;
        rows.push({ measure, values: { preheat: warm[key], 'without warm-up': cold[key] } });
      }
    }
    return rows;
  },
};

async function replace(lab: Lab, trace: Trace, { redis, onDemand }: { redis: string; onDemand: boolean }) {
  const replay = (instance: Instance, ids: string[]) =>
    inParallel(ids, 16, async (id) => cacheStatusOf(await instance.expect(productPath(id))));
  const setup = { onDemand, env: { HOT_DETECTION: onDemand ? 'off' : 'on' } };

  const site = await lab.site('preheat', trace.products);
  await replay(await site.start(setup), trace.ids.slice(0, BEFORE));
  await sleep(LULL_MS);
  await site.stopInstances();
  if (redis === 'emptied') await site.redis.command('FLUSHALL');

  const sinceStart = await site.database.startCounting();
  const successor = await site.start(setup);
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
