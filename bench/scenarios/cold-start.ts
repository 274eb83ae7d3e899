import { inParallel } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';

export const coldStart: Scenario = {
  about: '2 new instances and an empty Redis take 20,000 Zipf requests over 50,000 products, 256 at a time',
  async run(lab) {
    const products = lab.size(50_000);
    const paths = zipfIds(20_000, products).map(productPath);
    const setup = { needs: 'several instances' } as const;
    const found = await lab.each(CACHES, products, async (site) => {
      const counted = await site.database.startCounting();
      const [even, odd] = await Promise.all([site.start(setup), site.start(setup)]);
      const statuses = await inParallel(
        paths,
        256,
        async (path, at) => (await (at % 2 ? odd : even).ask(path)).status,
      );
      return { ...(await counted()), errors: statuses.filter((status) => status !== 200).length };
    });
    return [
      {
        measure: 'product queries, start-up included',
        values: found('productQueries'),
        targets: [{ atMost: 869 }],
      },
      { measure: 'all statements', values: found('statements') },
      { measure: 'product rows read', values: found('productRows') },
      { measure: 'errors', values: found('errors'), targets: [{ exactly: 0 }] },
    ];
  },
};
