import { startRedis } from '../../test/support/index.js';
import { Catalog } from '../harness/catalogs.js';
import { inParallel, median, percentile, percentWhere } from '../harness/collections.js';
import type { Instance } from '../harness/instance.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { format, type Row } from '../harness/report.js';
import { atRate } from '../harness/sampling.js';
import { noun, seedVariedCatalog, word } from '../harness/seed-varied.js';
import { MEMORY_ALLOWANCE_MB } from '../harness/setup.js';
import { Site } from '../harness/site.js';

const MEMORY_MB = 64;
const FLOODERS = 32;

const QUERIES: Record<string, string> = {
  'a word in most products': `q=${word(1)}`,
  'a word in one of 16': `q=${word(100)}`,
  'a word in one of 200': `q=${word(1_000)}`,
  'two words': `q=${word(30)}+${word(40)}`,
  'a word that only the newest tenth have': 'q=collection',
  'a Chinese word': `q=${encodeURIComponent('茶杯')}`,
  'a last word that is unfinished': `q=${word(1_000)}+${noun(40).slice(0, 4)}`,
  'a mistyped word': `q=${noun(40).slice(0, -1)}x`,
  'a shop’s name and a word': `q=workshop+${noun(3)}`,
  'a SKU, searched': 'q=SKU-7777',
  'a SKU, looked up': 'sku=SKU-7777',
  'a word, by price': `q=${word(100)}&sort=price`,
  'a word that only dear products have, by price': `q=${noun(90)}&sort=price`,
  'a word, by popularity': `q=${word(100)}&sort=popular`,
  'a word in a shop': `q=${word(100)}&shop=7`,
  'a word, in stock and under a price': `q=${word(100)}&inStock=true&maxPrice=200`,
  'a common word, on sale': `q=${word(10)}&onSale=true`,
  'a common word, sold out': `q=${word(1)}&inStock=false`,
  'a word and a wide range of prices, by popularity': `q=${word(100)}&minPrice=400&sort=popular`,
  'a word, by price, page 50': `q=${word(100)}&sort=price&page=50`,
  'a word, by price, page 400': `q=${word(100)}&sort=price&page=400`,
  'by price': 'sort=price',
  'by price, page 400': 'sort=price&page=400',
  'by popularity': 'sort=popular',
  'a shop by popularity, page 50': 'shop=7&sort=popular&page=50',
  'on sale, by popularity, page 100': 'onSale=true&sort=popular&page=100',
  'a category by price': 'category=50&sort=-price',
  'a category by popularity': 'category=50&sort=popular',
  'on sale, by price': 'onSale=true&sort=price',
  'sold out, newest first': 'inStock=false&sort=newest',
  'the dearest fifth': 'minPrice=400',
};

export const search: Scenario = {
  about:
    'Uncached searches and sorted pages among 100,000 products, and product reads during a flood of them',
  run: (lab) => measure(lab, lab.size(100_000)),
};

export const searchMillion: Scenario = {
  about: 'The same among 1,000,000, which take minutes to seed and so run only when named',
  onlyByName: true,
  run: (lab) => measure(lab, lab.size(1_000_000)),
};

async function measure(lab: Lab, products: number): Promise<Row[]> {
  const { server } = await lab.catalogs();
  const seeded = await server.createDatabase({ catalog: true });
  await seedVariedCatalog(seeded, products);
  const database = new Catalog(server.url, new URL(seeded.url).pathname.slice(1));
  const site = new Site('preheat', database, await startRedis(), []);
  try {
    const instance = await site.start({ onDemand: true, memoryMb: MEMORY_MB });
    await site.settle();
    return [
      ...(await timeQueries(instance, products, lab.options.rounds)),
      ...(await flood(instance, products)),
    ];
  } finally {
    await site.close();
  }
}

async function timeQueries(instance: Instance, products: number, rounds: number): Promise<Row[]> {
  const rows: Row[] = [];
  const middlePages = ['price', 'newest', 'popular'].map(
    (sort) => [`the middle page of sort=${sort}`, `sort=${sort}&page=${Math.ceil(products / 49)}`] as const,
  );
  for (const [name, query] of [...Object.entries(QUERIES), ...middlePages]) {
    const times: number[] = [];
    for (let round = 0; round < rounds; round++) {
      const empty = (cache: string) =>
        instance.call('POST', `/admin/caches/${cache}/invalidate`, { all: true });
      await Promise.all(['listing', 'search'].map(empty));
      const { milliseconds, headers } = await instance.expect(`/products?${query}`);
      if (!headers['cache-status']?.includes('miss')) throw new Error(`?${query} was cached.`);
      times.push(milliseconds);
    }
    rows.push({ measure: `${name}: ms`, values: { preheat: median(times) }, targets: [{ atMost: 100 }] });
  }
  return rows;
}

/** Product hits and misses, first alone and then beside clients that each send one new search after another. */
async function flood(instance: Instance, products: number): Promise<Row[]> {
  const hot = idsFrom(1, 200);
  await instance.fill(hot);
  const timeReads = async (firstCold: number) => {
    const time = (ids: string[]) =>
      atRate(ids, 100, async (id) => (await instance.ask(productPath(id))).milliseconds);
    return Promise.all([time([...hot, ...hot]), time(idsFrom(firstCold, firstCold + 399))]);
  };
  const alone = await timeReads(Math.floor(products / 2));

  let isOver = false;
  const statuses: number[] = [];
  const flooding = inParallel(idsFrom(1, FLOODERS), FLOODERS, async (client) => {
    for (let rank = Number(client); !isOver; rank += FLOODERS)
      statuses.push((await instance.ask(`/products?q=${word(rank)}&sort=price`)).status);
  });
  const flooded = await timeReads(Math.floor(products / 3));
  isOver = true;
  await flooding;

  const compare = (name: string, at: 0 | 1, percent: number) => ({
    measure: `flood: ${name}`,
    values: { preheat: percentile(flooded[at], percent), 'no flood': percentile(alone[at], percent) },
  });
  return [
    compare('median ms of a product hit', 0, 50),
    { ...compare('p99 ms of a product hit', 0, 99), targets: [{ atMost: 20 }] },
    compare('median ms of a product miss', 1, 50),
    { ...compare('p99 ms of a product miss', 1, 99), targets: [{ atMost: 20 }] },
    {
      measure: `flood: % answered, of ${format(statuses.length)} searches`,
      values: { preheat: percentWhere(statuses, (status) => status === 200) },
    },
    {
      measure: 'flood: resident MB',
      values: { preheat: await instance.residentMb() },
      targets: [{ atMost: MEMORY_MB + MEMORY_ALLOWANCE_MB }],
    },
  ];
}
