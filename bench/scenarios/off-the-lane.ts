import { productPath, zipfIds } from '../harness/keys.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import { throughput } from '../harness/throughput.js';
import { BROWSER_HEADERS, Wrk } from '../harness/wrk.js';

const PRODUCTS = 10_000;
const OTHER_ROUTE = '/health/live';
const HITS = zipfIds(50_000, 1_000).map(productPath);

export const offTheLane: Scenario = {
  about: 'Answers a second where requests go through node:http and Nest',
  async run(lab) {
    const rows = lab.choose(['preheat']).length > 0 ? await mixedTraffic(lab) : [];
    for (const FRAMEWORK of ['Express', 'Fastify']) {
      const values = await throughput(lab, lab.choose(['preheat', 'layered-loader']), {
        products: PRODUCTS,
        paths: HITS,
        headers: { ...BROWSER_HEADERS, Authorization: 'Bearer member' },
        setup: { app: 'bench/peers/guarded.ts', env: { FRAMEWORK } },
        cacheStatus: 'detail=memory',
      });
      rows.push({
        measure: `a guarded route on ${FRAMEWORK}`,
        values,
        targets: [{ atLeast: 1, of: BEST_PEER }],
      });
    }
    return rows;
  },
};

/** A load balancer's connections carry every route, so each must find its way back to the lane. */
async function mixedTraffic(lab: Lab): Promise<Row[]> {
  const site = await lab.site('preheat', PRODUCTS);
  const instance = await site.start();
  await site.settle();
  const traffics = {
    preheat: HITS.map((path, at) => (at % 100 === 99 ? OTHER_ROUTE : path)),
    'hits alone': HITS,
    'the other route alone': [OTHER_ROUTE],
  };
  const runs: Record<string, () => Promise<number>> = {};
  for (const [name, paths] of Object.entries(traffics)) {
    const wrk = new Wrk(instance, paths, BROWSER_HEADERS);
    await wrk.run(lab.options.seconds, { status: 200 });
    runs[name] = async () => (await wrk.run(lab.options.seconds)).perSecond;
  }
  const values = await lab.interleave(runs);
  await lab.clear();
  return [
    {
      measure: 'hits, with 1 in 100 for another route',
      values,
      targets: [{ atLeast: 0.85, of: 'hits alone' }],
    },
  ];
}
