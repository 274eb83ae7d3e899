import { chunks } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import { CATEGORIES } from '../harness/seed.js';
import { type Contest, throughput } from '../harness/throughput.js';
import { BROWSER_HEADERS } from '../harness/wrk.js';

const PRODUCTS = 10_000;
const popular = zipfIds(20_000, 1_000);
const batches = (count: number) =>
  chunks(zipfIds(20 * count, PRODUCTS), 20).map((ids) => `/products?ids=${ids.join()}`);

const ROUTES: Record<string, Partial<Contest> & Pick<Contest, 'paths'>> = {
  'batch of 20, 500 that recur': { paths: batches(500) },
  // Too many for memory to keep, so each is put together anew.
  'batch of 20, each one new': {
    paths: batches(30_000),
    cacheStatus: 'preheat; hit',
    prime: (instance) => instance.fill(idsFrom(1, PRODUCTS)),
  },
  'listing of 24': { paths: idsFrom(1, CATEGORIES).map((id) => `/categories/${id}/products`) },
  // Its reviews expire every five seconds, so not every answer is a hit.
  'product page': { paths: popular.map((id) => `/p/${id}`), cacheStatus: 'preheat' },
  '304': { paths: popular.map(productPath), status: 304, setup: { needs: 'etag' } },
  '404': { paths: popular.map((id) => productPath(`900000${id}`)), status: 404, cacheStatus: 'preheat' },
};

export const routes: Scenario = {
  about:
    'Answers a second on the other routes, with a browser’s headers, against the peer with the quickest hits',
  async run(lab) {
    const contenders = lab.choose(CACHES, ['preheat', 'layered-loader']);
    const rows: Row[] = [];
    for (const [measure, route] of Object.entries(ROUTES)) {
      const values = await throughput(lab, contenders, {
        products: PRODUCTS,
        headers: BROWSER_HEADERS,
        cacheStatus: 'detail=memory',
        ...route,
      });
      rows.push({ measure, values, targets: [{ atLeast: 2, of: BEST_PEER }] });
    }
    return rows;
  },
};
