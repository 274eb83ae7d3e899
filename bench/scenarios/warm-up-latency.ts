import { eventually } from '../../test/support/index.js';
import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { Wrk } from '../harness/wrk.js';

const HOT = 1_000;
const DEFAULT_RATE = 5_000;
const HIT = { status: 200, cacheStatus: 'detail=memory' };

export const warmUpLatency: Scenario = {
  about: 'p99 of memory hits, in ms, while a sale is warmed at the default rate',
  async run(lab) {
    const { rounds, seconds } = lab.options;
    // Each job outlasts its round by a second, and has products of its own.
    const perJob = DEFAULT_RATE * (seconds + 1);
    const site = await lab.site('preheat', HOT + rounds * perJob);
    const instance = await site.start({ env: { WARMUP_BACKGROUND: '0' } });
    await instance.fill(idsFrom(1, HOT));
    await site.settle();
    const wrk = new Wrk(instance, zipfIds(50_000, HOT).map(productPath));
    const p99 = async () => (await wrk.run(seconds, HIT)).p99;
    await p99();

    let warmed = HOT;
    const duringWarmUp = async () => {
      const counted = await site.database.startCounting();
      const job = instance.warm(idsFrom(warmed + 1, (warmed += perJob)));
      const underWay = eventually(async () => (await counted()).productRows >= 500);
      const [, latency] = await Promise.all([job, underWay.then(p99)]);
      return latency;
    };
    const values = await lab.interleave({ preheat: duringWarmUp, idle: p99 });
    return [{ measure: 'p99, ms', values, targets: [{ atMost: 2, of: 'idle' }] }];
  },
};
