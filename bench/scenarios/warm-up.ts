import { Redis } from 'ioredis';
import pg from 'pg';
import type { JsonRow } from '../../apps/catalog/src/database/json-rows.js';
import { LOAD_PRODUCTS } from '../../apps/catalog/src/products/product.sql.js';
import { chunks, inParallel } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { whileOnServiceCore } from '../harness/cores.js';
import { idsFrom } from '../harness/keys.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { BEST_PEER, format, type Row } from '../harness/report.js';
import { sampleDuring, secondsOf } from '../harness/sampling.js';
import { DEFAULT_SETUP, MEMORY_ALLOWANCE_MB } from '../harness/setup.js';
import type { Site } from '../harness/site.js';

const UNTHROTTLED = 1_000_000;
const STORES_ALONE = 'Postgres and Redis alone';

export const warmUp: Scenario = {
  about:
    'Products warmed a second, unthrottled, into memory and Redis, beside the quickest peer unless --only names others',
  async run(lab) {
    const [usual, large] = [lab.size(100_000), lab.size(1_000_000)];
    const runs: Record<string, () => Promise<number>> = {};
    for (const contender of lab.choose(CACHES, ['preheat', 'layered-loader'])) {
      runs[contender] = async () => {
        const { rate } = await warm(await lab.site(contender, usual), usual, 512);
        await lab.clear();
        return rate;
      };
    }
    if (runs.preheat) runs[STORES_ALONE] = () => storesAlone(lab, usual);
    const values = await lab.interleave(runs);
    const rows: Row[] = [
      {
        measure: `${format(usual)} products`,
        values,
        targets: [
          { atLeast: 1.3, of: BEST_PEER },
          { atLeast: 0.9, of: STORES_ALONE },
        ],
      },
    ];
    if (large === usual || values.preheat === undefined) return rows;

    const { memoryMb } = DEFAULT_SETUP;
    const { rate, peakMb } = await warm(await lab.site('preheat', large), large, memoryMb);
    return [
      ...rows,
      {
        measure: `${format(large)} products`,
        values: { preheat: rate, 'the smaller run': values.preheat },
        targets: [{ atLeast: 0.8, of: 'the smaller run' }],
      },
      {
        measure: `its peak resident MB, with a cap of ${memoryMb}`,
        values: { preheat: peakMb },
        targets: [{ atMost: memoryMb + MEMORY_ALLOWANCE_MB }],
      },
    ];
  },
};

/** Our query, and one MSET for each batch of its rows, with no expiry and nothing checked or kept. */
async function storesAlone(lab: Lab, products: number): Promise<number> {
  const site = await lab.site('preheat', products);
  const pool = new pg.Pool({ connectionString: site.database.url });
  const redis = new Redis(site.redis.url);
  const seconds = await whileOnServiceCore(() =>
    secondsOf(() =>
      inParallel(chunks(idsFrom(1, products), 500), 4, async (ids) => {
        const { rows } = await pool.query<JsonRow>(LOAD_PRODUCTS.call.text, [ids]);
        await redis.mset(rows.flatMap(({ id, json }) => [id, json]));
      }),
    ),
  );
  await Promise.all([pool.end(), redis.quit()]);
  await lab.clear();
  return products / seconds;
}

async function warm(site: Site, products: number, memoryMb: number) {
  const instance = await site.start({ memoryMb, onDemand: true });
  await site.settle();
  const ids = idsFrom(1, products);
  const timing = secondsOf(() => instance.warm(ids, UNTHROTTLED));
  const resident = await sampleDuring(timing, 500, () => instance.residentMb());

  const stored = Number(await site.redis.command('DBSIZE'));
  if (stored < products) throw new Error(`${site.contender} put only ${stored} of ${products} in Redis.`);
  return { rate: products / (await timing), peakMb: Math.max(...resident) };
}
