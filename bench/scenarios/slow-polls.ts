import { startProxy } from '../../test/support/index.js';
import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { atRate } from '../harness/sampling.js';
import { cacheStatusOf } from '../harness/instance.js';
import { Wrk } from '../harness/wrk.js';

const PRODUCTS = 10_000;
const SAMPLES_A_SECOND = 20;
const CASES = [
  { pollMs: 70, atLeast: 0.9, marked: { atMost: 0 } },
  { pollMs: 120, atLeast: 0.8, marked: { atLeast: 1 } },
];

export const slowPolls: Scenario = {
  about: 'Hits a second while each poll takes 70 ms, which is within the bound, and 120 ms, which is not',
  async run(lab) {
    const { seconds } = lab.options;
    const site = await lab.site('preheat', PRODUCTS);
    const proxy = await startProxy(site.database.url);
    const instance = await site.start({ onDemand: true, env: { FEED_DATABASE_URL: proxy.url } });
    await instance.fill(idsFrom(1, PRODUCTS));
    await site.settle();
    const wrk = new Wrk(instance, zipfIds(100_000, PRODUCTS).map(productPath));
    await wrk.run(seconds);

    const rows: Row[] = [];
    for (const { pollMs, atLeast, marked } of CASES) {
      const statuses: string[] = [];
      const sample = async (id: string) =>
        statuses.push(cacheStatusOf(await instance.expect(productPath(id))));
      const whilePollsTake = (milliseconds: number) => async () => {
        proxy.delay(milliseconds / 2);
        // The feed takes a few polls to notice, and to open its other connections.
        await wrk.run(1);
        const ids = milliseconds > 0 ? idsFrom(1, seconds * SAMPLES_A_SECOND) : [];
        const [{ perSecond }] = await Promise.all([wrk.run(seconds), atRate(ids, SAMPLES_A_SECOND, sample)]);
        return perSecond;
      };
      const values = await lab.interleave({
        preheat: whilePollsTake(pollMs),
        'quick polls': whilePollsTake(0),
      });
      const share = statuses.filter((status) => status.includes('stale')).length / statuses.length;
      rows.push(
        { measure: `a poll takes ${pollMs} ms`, values, targets: [{ atLeast, of: 'quick polls' }] },
        { measure: `share marked stale at ${pollMs} ms`, values: { preheat: share }, targets: [marked] },
      );
    }
    await proxy.stop();
    return rows;
  },
};
