import { afterTheBound, CatalogRows } from '../../test/support/catalog.js';
import { inParallel } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { CONNECTIONS } from '../harness/wrk.js';

const [FIRST, LAST] = [5_000_001, 5_020_000];

export const absentIds: Scenario = {
  about: '20,000 different ids that do not exist, and then an INSERT of the last',
  async run(lab) {
    const products = lab.size(100_000);
    const found = await lab.each(CACHES, products, async (site) => {
      const instance = await site.start();
      await site.settle();

      const counted = await site.database.startCounting();
      await inParallel(idsFrom(FIRST, LAST), CONNECTIONS, (id) => instance.expect(productPath(id), {}, 404));
      const counts = await counted();

      const id = await new CatalogRows(site.database).product({ id: LAST, shop_id: 1 });
      await afterTheBound();
      return { ...counts, isFound: (await instance.ask(productPath(id))).status === 200 };
    });
    return [
      { measure: 'product queries', values: found('productQueries'), targets: [{ atMost: 99 }] },
      { measure: 'all statements', values: found('statements') },
      {
        measure: 'the new product is found 100 ms later',
        values: found('isFound'),
        targets: [{ exactly: true }],
      },
    ];
  },
};
