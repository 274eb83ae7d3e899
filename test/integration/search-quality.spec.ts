import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../apps/catalog/src/database/data-source.js';
import { seedSample } from '../../apps/catalog/src/sample/seed-sample.js';
import { NO_BACKGROUND_WORK } from '../support/catalog.js';
import {
  createDatabase,
  PATIENT_ENV,
  type Service,
  startService,
  type TestDatabase,
} from '../support/index.js';
import { PRODUCTS, SEARCHES } from './labelled-searches.js';

interface Page {
  items: { name: string }[];
  total: number;
  correctedQuery?: string;
}

let database: TestDatabase, service: Service;

async function create(records: string, body: object): Promise<string> {
  const response = await service.admin('POST', `/admin/${records}`, body);
  expect(response.status).toBe(201);
  return ((await response.json()) as { id: string }).id;
}

const categories = new Map<string, Promise<string>>();
function categoryAt(path: string): Promise<string> {
  const [name, parent] = path.split(' > ').reverse();
  const add = async () => create('categories', { name, parentId: parent && (await categoryAt(parent)) });
  return categories.set(path, categories.get(path) ?? add()).get(path)!;
}

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  const dataSource = await createDataSource({ connectionString: database.url }).initialize();
  await seedSample(dataSource).finally(() => dataSource.destroy());
  service = await startService({
    env: { DATABASE_URL: database.url, ...NO_BACKGROUND_WORK, ...PATIENT_ENV },
  });
  const shopId = await create('shops', { name: 'Corner Store' });
  await Promise.all(
    Object.entries(PRODUCTS).map(async ([path, products]) => {
      const categoryId = await categoryAt(path);
      for (const product of products) await create('products', { shopId, categoryId, price: 10, ...product });
    }),
  );
}, 120_000);
afterAll(async () => {
  await service.stop();
  await database.drop();
});

describe.each(Object.entries(SEARCHES))('a search by %s', (_, labelled) => {
  it.each(labelled)('$q', async ({ q, best, rest = [], corrected }) => {
    const response = await service.fetch(`/products?q=${encodeURIComponent(q)}`);
    const { items, total, correctedQuery } = (await response.json()) as Page;
    const names = items.map(({ name }) => name);

    expect([
      names.slice(0, best.length).sort(),
      names.slice(best.length).sort(),
      total,
      correctedQuery,
    ]).toEqual([best.toSorted(), rest.toSorted(), names.length, corrected]);
  });
});
