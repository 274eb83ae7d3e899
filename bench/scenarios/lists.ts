import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../harness/collections.js';
import { familyCpuSeconds } from '../harness/cpu.js';
import type { Instance } from '../harness/instance.js';
import type { Scenario } from '../harness/lab.js';
import { format, type Row } from '../harness/report.js';
import { atRate, secondsOf } from '../harness/sampling.js';
import { describing } from '../harness/seed.js';
import type { Site } from '../harness/site.js';

const WRITES_A_SECOND = 20;
const READS_A_SECOND = 13;
const SECONDS = 5;

/** Every write changes all of these. Each is read less often than the writes come, so reads load it again. */
const PAGES = ['/products', '/categories/1/products', '/products?sort=price', '/'];

export const lists: Scenario = {
  about: 'First pages of lists while 20 products a second are inserted or deleted',
  async run(lab) {
    const products = lab.size(1_000_000);
    const site = await lab.site('preheat', products);
    const { database } = site;
    await database.query(`
      ALTER TABLE products SET (autovacuum_enabled = off);
      ALTER TABLE product_listings SET (autovacuum_enabled = off)`);
    const instance = await site.start({ onDemand: true });
    await site.settle();
    const { server } = await lab.catalogs();

    const measure = async (state: string, firstId: number): Promise<Row[]> => {
      let times: number[][] = [];
      const cpuBefore = familyCpuSeconds(server.pid);
      const seconds = await secondsOf(async () => (times = await readWhileWriting(site, instance, firstId)));
      const cpu = (100 * (familyCpuSeconds(server.pid) - cpuBefore)) / seconds;
      return [
        ...PAGES.map((path, at) => ({
          measure: `${state}: median ms of ${path}`,
          values: { preheat: median(times[at] ?? []) },
          targets: [{ atMost: 5 }],
        })),
        { measure: `${state}: Postgres, % of a core`, values: { preheat: cpu }, targets: [{ atMost: 10 }] },
        {
          measure: `${state}: the total is exact`,
          values: { preheat: await isTotalExact(site, instance) },
          targets: [{ exactly: true }],
        },
      ];
    };

    await readWhileWriting(site, instance, 2 * products);
    const vacuumed = await measure(`${format(products)} products`, 3 * products);
    await database.query('UPDATE products SET compare_at_price = 130 WHERE id % 20 = 0');
    await sleep(1_000); // for the feed to take that in
    return [...vacuumed, ...(await measure('5% unvacuumed', 4 * products))];
  },
};

/** Two inserts to a delete, so that the total moves. Returns the times of each page. */
async function readWhileWriting({ database }: Site, instance: Instance, firstId: number) {
  const steps = Array.from({ length: SECONDS * WRITES_A_SECOND }, (_, step) => step);
  const write = (step: number) =>
    step % 3 === 2
      ? database.query('DELETE FROM products WHERE id = $1', [firstId + step - 2])
      : database.query(
          `INSERT INTO products (id, shop_id, category_id, name, description, price)
           SELECT id, 1, 1, 'New bowl', ${describing(900)}, 1 FROM (SELECT $1::bigint AS id) given`,
          [firstId + step],
        );
  const read = async (path: string, at: number) => {
    await sleep((at * 1_000) / READS_A_SECOND / PAGES.length);
    const reads = steps.slice(0, SECONDS * READS_A_SECOND);
    return atRate(reads, READS_A_SECOND, async () => (await instance.expect(path)).milliseconds);
  };
  const [times] = await Promise.all([Promise.all(PAGES.map(read)), atRate(steps, WRITES_A_SECOND, write)]);
  return times;
}

async function isTotalExact({ database }: Site, instance: Instance): Promise<boolean> {
  await sleep(100);
  const { total } = await instance.call<{ total: number }>('GET', '/products');
  const [counted] = await database.query('SELECT count(*)::int FROM products WHERE published AND listed');
  return total === counted?.count;
}
