import { chunks } from '../harness/collections.js';
import { idsFrom, productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { sampleDuring } from '../harness/sampling.js';
import { CATEGORIES } from '../harness/seed.js';
import { MEMORY_ALLOWANCE_MB } from '../harness/setup.js';
import { Wrk } from '../harness/wrk.js';

/** Two, to show whether what comes on top of the cap is fixed or grows with it. */
const CAPS_MB = [64, 256];

export const memory: Scenario = {
  about: 'Peak resident MB, as one instance meets one kind of unkind traffic after another',
  async run(lab) {
    const products = lab.size(100_000);
    const rows: Row[] = [];
    for (const memoryMb of CAPS_MB) {
      const instance = await (await lab.site('preheat', products)).start({ memoryMb });
      const record = async (name: string, traffic: Promise<unknown>) => {
        const peak = Math.max(...(await sampleDuring(traffic, 200, () => instance.residentMb())));
        const targets = [{ atMost: memoryMb + MEMORY_ALLOWANCE_MB }];
        rows.push({ measure: `cap ${memoryMb}: ${name}`, values: { preheat: peak }, targets });
      };

      await record('just started', Promise.resolve());
      await record('every product, in batches', instance.fill(idsFrom(1, products)));
      for (const { name, paths, headers, status = 200 } of traffics(products)) {
        await record(name, new Wrk(instance, paths, headers).run(2 * lab.options.seconds, { status }));
      }
      await lab.clear();
    }
    return rows;
  },
};

function traffics(products: number) {
  const all = idsFrom(1, products);
  const gzip = { 'Accept-Encoding': 'gzip' };
  const lists = chunks(zipfIds(200_000, products), 10).flatMap((ids, at) => [
    `/products?ids=${ids.join()}`,
    `/categories/${1 + (at % CATEGORIES)}/products?limit=${1 + (at % 97)}&page=${1 + (at % 11)}`,
  ]);
  const ordinary = zipfIds(200_000, products).map((id, at) =>
    at % 4 === 0 ? `/products?limit=100&page=${1 + (Number(id) % (products / 100))}` : productPath(id),
  );
  return [
    { name: 'a crawler', paths: all.map(productPath) },
    { name: 'a crawler that takes gzip', paths: all.map(productPath), headers: gzip },
    { name: 'a crawler of pages', paths: all.map((id) => `/p/${id}`), headers: gzip },
    { name: 'absent ids', paths: idsFrom(5_000_001, 5_200_000).map(productPath), status: 404 },
    { name: 'products and pages of 100', paths: ordinary },
    { name: '40,000 different lists', paths: lists, headers: gzip },
  ];
}
