import { startProxy } from '../../test/support/index.js';
import { inParallel, median } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';

const INSTANCES = 3;
const REQUESTS_EACH = 100;
/** Each way. The instances share a core, and a quicker load would end before the last of them had its turn. */
const DATABASE_DELAY_MS = 50;

export const stampede: Scenario = {
  about: '300 requests at once for one cold product, on 3 instances',
  async run(lab) {
    const found = await lab.each(CACHES, 10_000, async (site) => {
      const proxy = await startProxy(site.database.url);
      const setup = {
        needs: 'several instances' as const,
        onDemand: true,
        env: { DATABASE_URL: proxy.url, FEED_DATABASE_URL: site.database.url },
      };
      const instances = await inParallel(idsFrom(1, INSTANCES), 1, () => site.start(setup));
      await site.settle();
      proxy.delay(DATABASE_DELAY_MS);

      const crowd = Array.from({ length: REQUESTS_EACH }, () => instances).flat();
      // The first stampede opens the connections.
      const [, ...rounds] = await inParallel(idsFrom(1, 1 + lab.options.rounds), 1, async (id) => {
        const counted = await site.database.startCounting();
        await Promise.all(crowd.map((instance) => instance.expect(productPath(id))));
        return counted();
      });
      return {
        queries: median(rounds.map(({ productQueries }) => productQueries)),
        statements: median(rounds.map(({ statements }) => statements)),
      };
    });
    return [
      { measure: 'product queries', values: found('queries'), targets: [{ exactly: 1 }] },
      { measure: 'all statements', values: found('statements') },
    ];
  },
};
