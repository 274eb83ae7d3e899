import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { atRate } from '../harness/sampling.js';
import { switchTriggers } from '../harness/seed.js';
import { Wrk } from '../harness/wrk.js';

const CHANGES = {
  'the shop’s rating': 'UPDATE shops SET good_comment_rate = round(random()::numeric, 3) WHERE id = 1',
  'the category’s name': `UPDATE categories SET name = 'Shelf ' || round(random() * 1000) WHERE id = 1`,
};

export const shopChanges: Scenario = {
  about:
    'Answers a second on 100,000 products of one shop and one category, while either row changes each second',
  async run(lab) {
    const { seconds } = lab.options;
    const products = lab.size(100_000);
    const site = await lab.site('preheat', products);
    const { database } = site;
    await switchTriggers(database, 'off');
    await database.query('UPDATE products SET shop_id = 1, category_id = 1');
    await switchTriggers(database, 'on');
    await database.query('VACUUM ANALYZE products');

    const instance = await site.start({ memoryMb: 512, onDemand: true });
    await instance.fill(idsFrom(1, products));
    const wrk = new Wrk(instance, zipfIds(500_000, products).map(productPath));
    await wrk.run(2 * seconds, { status: 200 });

    const counted = await database.startCounting();
    const during = (sql: string) => async () => {
      const changing = atRate(Array<string>(seconds).fill(sql), 1, (change) => database.query(change));
      return (await Promise.all([wrk.run(seconds), changing]))[0].perSecond;
    };
    const runs = Object.entries({ quiet: 'SELECT', ...CHANGES }).map(
      ([name, sql]) => [name, during(sql)] as const,
    );
    const { quiet = NaN, ...changing } = await lab.interleave(Object.fromEntries(runs));

    return [
      ...Object.entries(changing).map(([measure, preheat]) => ({
        measure,
        values: { preheat, quiet },
        targets: [{ atLeast: 0.7, of: 'quiet' }],
      })),
      {
        measure: 'products loaded',
        values: { preheat: (await counted()).productRows },
        targets: [{ exactly: 0 }],
      },
    ];
  },
};
