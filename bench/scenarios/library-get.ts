import { CACHES } from '../harness/contenders.js';
import { zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER } from '../harness/report.js';
import type { Timing } from '../harness/time-calls.js';

const PRODUCTS = 10_000;

export const libraryGet: Scenario = {
  about: 'Nanoseconds for an awaited get() that hits memory, with no HTTP',
  async run(lab) {
    const request = { ids: zipfIds(20_000, PRODUCTS), seconds: lab.options.seconds / 2 };
    const runs: Record<string, () => Promise<number>> = {};
    for (const contender of lab.choose(CACHES)) {
      const site = await lab.site(contender, PRODUCTS);
      const instance = await site.startLibrary();
      await site.settle();
      const run = async () => (await instance.call<Timing>('POST', '/calls/get', request)).nanoseconds;
      await run();
      runs[contender] = run;
    }
    return [
      { measure: 'get, ns', values: await lab.interleave(runs), targets: [{ atMost: 1, of: BEST_PEER }] },
    ];
  },
};
