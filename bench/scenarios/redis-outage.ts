import { afterTheBound } from '../../test/support/catalog.js';
import { percentile, percentWhere } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import type { Instance } from '../harness/instance.js';
import { productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { recovers } from '../harness/recovery.js';
import type { Row } from '../harness/report.js';
import { atRate } from '../harness/sampling.js';
import type { Site } from '../harness/site.js';

const RATE = 500;
const SECONDS_BEFORE = 2;
const PATIENCE_MS = 1_000;

export const redisOutage: Scenario = {
  about: 'Redis is killed, or frozen, under 500 Zipf requests a second over 30,000 products',
  async run(lab) {
    const products = lab.size(30_000);
    const paths = zipfIds(RATE * (SECONDS_BEFORE + 2 * lab.options.seconds), products).map(productPath);
    const rows: Row[] = [];

    for (const fault of ['killed', 'frozen'] as const) {
      const found = await lab.each(CACHES, products, async (site) => {
        const instance = await site.start();
        const send = (some: string[]) =>
          atRate(some, RATE, (path) => instance.ask(path, { timeoutMs: PATIENCE_MS }));
        await send(paths.slice(0, RATE * SECONDS_BEFORE));

        if (fault === 'killed') await site.redis.kill();
        else site.redis.pause();
        const replies = await send(paths.slice(RATE * SECONDS_BEFORE));
        const isReady = (await instance.ask('/health/ready')).status === 200;

        if (fault === 'killed') await site.redis.restart();
        else site.redis.resume();
        const waits = replies.map(({ milliseconds }) => Math.min(milliseconds, PATIENCE_MS));
        return {
          answered: percentWhere(replies, ({ status }) => status === 200),
          p99: percentile(waits, 99),
          isReady,
          recovers: await recovers(() => usesRedis(site, instance)),
        };
      });
      rows.push(
        {
          measure: `${fault}: answered within 1 s, %`,
          values: found('answered'),
          targets: [{ exactly: 100 }],
        },
        { measure: `${fault}: p99, ms (cut off at 1,000)`, values: found('p99'), targets: [{ atMost: 150 }] },
        { measure: `${fault}: still ready`, values: found('isReady'), targets: [{ exactly: true }] },
        { measure: `${fault}: recovers unaided`, values: found('recovers'), targets: [{ exactly: true }] },
      );
    }
    return rows;
  },
};

/** Whether a product that is new to all levels finds its way into Redis. */
async function usesRedis({ database, redis }: Site, instance: Instance): Promise<boolean> {
  const [{ id } = { id: '' }] = await database.query<{ id: string }>(
    `INSERT INTO products (id, shop_id, name, price) SELECT max(id) + 1000003, 1, 'Kettle', 48 FROM products RETURNING id`,
  );
  await afterTheBound();
  const { status } = await instance.ask(productPath(id), { timeoutMs: PATIENCE_MS });
  await afterTheBound();
  return status === 200 && ((await redis.command('KEYS', `*:${id}*`)) as string[]).length > 0;
}
