import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import { type Contest, throughput } from '../harness/throughput.js';

/** Well above what one core does, so that no round comes to an id twice. */
const MOST_A_SECOND = 30_000;

export const misses: Scenario = {
  about:
    'Answers a second when every request misses memory and Redis. On few connections, beside one peer unless --only names others',
  async run(lab) {
    const contestOf = (products: number, hasPooler = false): Contest => ({
      products,
      paths: idsFrom(1, products).map(productPath),
      setup: { memoryMb: 4, onDemand: true, hasPooler },
      cacheStatus: 'fwd=miss',
      maxSeconds: Math.max(1, Math.floor(products / MOST_A_SECOND)),
      startsAtOnce: true,
      prime: () => Promise.resolve(),
      async around({ contender, database, redis }, run) {
        await redis.command('FLUSHALL');
        const counted = await database.startCounting();
        const round = await run();
        const { productRows } = await counted();
        if (productRows >= round.requests) return round;
        throw new Error(`${contender} read only ${productRows} rows for ${round.requests} misses.`);
      },
    });
    const rows: Row[] = [
      {
        measure: '64 connections',
        values: await throughput(lab, lab.choose([...CACHES, 'no-cache']), contestOf(lab.size(100_000))),
        targets: [{ atLeast: 2.5, of: BEST_PEER }],
      },
    ];
    const early = { ...contestOf(lab.size(10_000)), connections: 4, isNewProcess: true };
    rows.push({
      measure: '4 connections, in a process’s first seconds',
      values: await throughput(lab, lab.choose(CACHES, ['preheat', 'layered-loader']), early),
      targets: [{ atLeast: 1.2, of: BEST_PEER }],
    });
    // Too few to fill a batch.
    for (const hasPooler of [false, true]) {
      for (const connections of [4, 1]) {
        const contest = { ...contestOf(lab.size(10_000), hasPooler), connections };
        rows.push({
          measure: `${connections === 1 ? '1 connection' : `${connections} connections`}${hasPooler ? ', behind PgBouncer' : ''}`,
          values: await throughput(lab, lab.choose(CACHES, ['preheat', 'layered-loader']), contest),
          targets: [{ atLeast: 1, of: BEST_PEER }],
        });
      }
    }
    return rows;
  },
};
