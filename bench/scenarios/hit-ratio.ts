import { percentWhere } from '../harness/collections.js';
import { type Trace, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { lru, preheat, s3Fifo } from '../harness/policies.js';
import { format, type Row } from '../harness/report.js';

/** Sizes at which other caches' ratios on these traces are known. */
const KNOWN_SIZES: Record<string, number[]> = { web07: [300, 1_200, 3_000], 'orm-busy': [441, 4_417] };

export const hitRatio: Scenario = {
  about: 'Memory hit ratio in %, from a cold start, with entries of equal size',
  run({ options }) {
    const zipf = { name: 'Zipf', ids: zipfIds(300_000, 50_000), products: 50_000 };
    return Promise.resolve([zipf, ...options.traces].flatMap(rowsFor));
  },
};

function rowsFor({ name, ids, products }: Trace): Row[] {
  const sizes = KNOWN_SIZES[name] ?? [Math.ceil(products / 100), Math.ceil(products / 10)];
  return sizes.map((entries) => {
    const values = {
      preheat: percentWhere(ids, preheat(entries)),
      LRU: percentWhere(ids, lru(entries)),
      'S3-FIFO': percentWhere(ids, s3Fifo(entries)),
    };
    return {
      measure: `${name}, ${format(entries)} entries`,
      values,
      targets: [{ atLeast: values['S3-FIFO'] - 0.5 }],
    };
  });
}
