import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER } from '../harness/report.js';
import { type Contest, throughput } from '../harness/throughput.js';

/** Well above what one core does, so that no round comes to an id twice. */
const MOST_A_SECOND = 30_000;

export const misses: Scenario = {
  about: 'Answers a second when every request misses memory and Redis',
  async run(lab) {
    const products = lab.size(100_000);
    const contenders = lab.choose([...CACHES, 'no-cache']);
    const contest: Contest = {
      products,
      paths: idsFrom(1, products).map(productPath),
      setup: { memoryMb: 4, onDemand: true },
      cacheStatus: 'fwd=miss',
      maxSeconds: Math.max(1, Math.floor(products / MOST_A_SECOND)),
      prime: () => Promise.resolve(),
      async around({ contender, database, redis }, run) {
        await redis.command('FLUSHALL');
        const counted = await database.startCounting();
        const round = await run();
        const { productRows } = await counted();
        if (productRows >= round.requests) return round;
        throw new Error(`${contender} read only ${productRows} rows for ${round.requests} misses.`);
      },
    };
    const targets = [{ atLeast: 2, of: BEST_PEER }];
    return [
      { measure: 'misses to Postgres', values: await throughput(lab, contenders, contest), targets },
      // Too few to fill a batch.
      {
        measure: 'on 4 connections',
        values: await throughput(lab, contenders, { ...contest, connections: 4 }),
      },
    ];
  },
};
