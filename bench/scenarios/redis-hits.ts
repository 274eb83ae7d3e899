import { inParallel } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER } from '../harness/report.js';
import { throughput } from '../harness/throughput.js';
import { CONNECTIONS } from '../harness/wrk.js';

const PRODUCTS = 10_000;

export const redisHits: Scenario = {
  about: 'Answers a second when every request misses memory and finds its product in Redis',
  async run(lab) {
    const ids = idsFrom(1, PRODUCTS);
    const values = await throughput(lab, lab.choose(CACHES), {
      products: PRODUCTS,
      // In a circle that is far longer than memory.
      paths: ids.map(productPath),
      setup: { memoryMb: 2, onDemand: true, env: { HOT_THRESHOLD: '1000000' } },
      startsAtOnce: true,
      // Twice, since a long run of misses leaves us expecting more of them.
      prime: (instance) =>
        inParallel([...ids, ...ids], CONNECTIONS, (id) => instance.expect(productPath(id))),
      cacheStatus: 'detail=redis',
      async around({ contender, database, redis }, run) {
        await redis.command('CONFIG', 'RESETSTAT');
        const counted = await database.startCounting();
        const round = await run();
        const { productRows } = await counted();
        const found = Number(/keyspace_hits:(\d+)/.exec(String(await redis.command('INFO', 'stats')))?.[1]);
        if (productRows === 0 && found >= round.requests) return round;
        throw new Error(
          `${contender}: ${round.requests} requests, ${found} Redis hits, ${productRows} rows read.`,
        );
      },
    });
    return [{ measure: 'Redis hits', values, targets: [{ atLeast: 2.2, of: BEST_PEER }] }];
  },
};
