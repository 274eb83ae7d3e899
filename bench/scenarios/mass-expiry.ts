import { setTimeout as sleep } from 'node:timers/promises';
import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { sampleDuring, secondsOf } from '../harness/sampling.js';
import { Wrk } from '../harness/wrk.js';

const TTL_SECONDS = 20;
/** Early enough for the first refresh ahead of expiry, and late enough for the last reload. */
const WATCH = { from: 0.6 * TTL_SECONDS, seconds: 0.7 * TTL_SECONDS };
const CONCURRENCY_CAP = 4;

export const massExpiry: Scenario = {
  about: '100,000 entries that were written together come to expire, while wrk reads them all in turn',
  async run(lab) {
    const products = lab.size(100_000);
    const ids = idsFrom(1, products);
    const found = await lab.each(CACHES, products, async (site) => {
      const { database } = site;
      const instance = await site.start({
        memoryMb: 512,
        ttlSeconds: TTL_SECONDS,
        needs: 'refresh',
        onDemand: true,
      });
      const filling = await secondsOf(() => instance.fill(ids));
      await sleep(Math.max(0, WATCH.from - filling) * 1_000);

      const counted = await database.startCounting();
      const load = new Wrk(instance, ids.map(productPath)).run(WATCH.seconds, { status: 200 });
      const [totals, inFlight] = await Promise.all([
        sampleDuring(load, 1_000, counted),
        sampleDuring(load, 25, () => database.productQueriesInFlight()),
      ]);
      const busiest = (count: 'productQueries' | 'productRows') =>
        Math.max(...totals.map((total, second) => total[count] - (totals[second - 1]?.[count] ?? 0)));
      return {
        ...(await counted()),
        ...(await load),
        filling,
        mostQueries: busiest('productQueries'),
        mostRows: busiest('productRows'),
        inFlight: Math.max(...inFlight),
      };
    });
    return [
      { measure: 'written within, s', values: found('filling') },
      {
        measure: 'most queries seen in flight',
        values: found('inFlight'),
        targets: [{ atMost: CONCURRENCY_CAP }],
      },
      { measure: 'product queries in the busiest second', values: found('mostQueries') },
      { measure: 'rows reloaded in the busiest second', values: found('mostRows') },
      { measure: 'rows reloaded in all', values: found('productRows') },
      { measure: 'all statements', values: found('statements') },
      { measure: 'answers a second', values: found('perSecond') },
      { measure: 'p99, ms', values: found('p99') },
    ];
  },
};
