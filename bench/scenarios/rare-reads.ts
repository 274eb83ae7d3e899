import { setTimeout as sleep } from 'node:timers/promises';
import { startProxy } from '../../test/support/index.js';
import { median } from '../harness/collections.js';
import { productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';

const PAUSE_MS = 15_000;
const READS = 3;
const ROUND_TRIP_MS = 10;

export const rareReads: Scenario = {
  about: 'One request every 15 s, with Postgres 10 ms away',
  async run(lab) {
    const site = await lab.site('preheat', lab.size(10_000));
    const network = await startProxy(site.database.url);
    const instance = await site.start({ onDemand: true, env: { DATABASE_URL: network.url } });
    await instance.expect(productPath('1'));
    network.delay(ROUND_TRIP_MS / 2);

    const times: number[] = [];
    for (let read = 0; read < READS; read++) {
      await sleep(PAUSE_MS);
      // This opens the connection, and is no read of a cache.
      await instance.expect('/health/live');
      times.push((await instance.expect(productPath('1'))).milliseconds);
    }
    await site.stopInstances();
    await network.stop();
    return [
      { measure: 'a hit, ms', values: { preheat: median(times) }, targets: [{ atMost: ROUND_TRIP_MS / 2 }] },
    ];
  },
};
