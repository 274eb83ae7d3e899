import { median } from '../harness/collections.js';
import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { updateRows } from '../harness/pgbench.js';
import { format, type Row } from '../harness/report.js';
import { Wrk } from '../harness/wrk.js';

const READ = 10_000;
const CHANGES_A_SECOND = 2_000;

export const churn: Scenario = {
  about: 'Answers a second on 10,000 products while 2,000 rows a second change, one to a transaction',
  async run(lab) {
    const { seconds } = lab.options;
    const products = lab.size(100_000);
    const site = await lab.site('preheat', products);
    await site.database.query(
      'CREATE TABLE unwatched (LIKE products INCLUDING ALL); INSERT INTO unwatched TABLE products',
    );
    const instance = await site.start();
    await site.settle();
    const wrk = new Wrk(instance, zipfIds(100_000, READ).map(productPath));

    const paces: number[] = [];
    const whileChanging = (table: string, rows: number) => async () => {
      await instance.fill(idsFrom(1, READ));
      const [{ perSecond }, changed] = await Promise.all([
        wrk.run(seconds),
        updateRows(site.database, { table, rows, seconds, perSecond: CHANGES_A_SECOND }),
      ]);
      paces.push(changed);
      return perSecond;
    };
    await whileChanging('products', products)();

    const rows: Row[] = [];
    for (const among of lab.sizes(products, READ)) {
      const values = await lab.interleave({
        preheat: whileChanging('products', among),
        'an unwatched table': whileChanging('unwatched', among),
      });
      const measure =
        among === READ ? 'changes among those being read' : `changes among all ${format(among)}`;
      rows.push({ measure, values, targets: [{ atLeast: 0.7, of: 'an unwatched table' }] });
    }
    const targets = [{ atLeast: 0.9 * CHANGES_A_SECOND }];
    return [...rows, { measure: 'changes a second achieved', values: { preheat: median(paces) }, targets }];
  },
};
