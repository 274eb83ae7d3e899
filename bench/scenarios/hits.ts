import { CACHES, CEILINGS } from '../harness/contenders.js';
import { productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import { throughput } from '../harness/throughput.js';

const ZIPF = { name: 'Zipf', products: 10_000, ids: zipfIds(100_000, 10_000) };

const ENCODINGS = [
  { name: 'plain', setup: {}, lead: 2 },
  { name: 'gzip', setup: { needs: 'gzip' }, lead: 3.5 },
] as const;

export const hits: Scenario = {
  about: 'Memory hits a second on GET /products/:id, with every feature on',
  async run(lab) {
    const contenders = lab.choose([...CACHES, 'no-cache', ...CEILINGS], [...CACHES, ...CEILINGS]);
    const rows: Row[] = [];
    // The first trace only: the rest are there for the hit ratio.
    for (const { name, products, ids } of [ZIPF, ...lab.options.traces.slice(0, 1)]) {
      for (const { name: encoding, setup, lead } of ENCODINGS) {
        const contest = { products, paths: ids.map(productPath), setup, cacheStatus: 'detail=memory' };
        rows.push({
          measure: `${encoding}, ${name}`,
          values: await throughput(lab, contenders, contest),
          targets: [
            { atLeast: lead, of: BEST_PEER },
            { atLeast: 0.85, of: 'bare' },
          ],
        });
      }
    }
    return rows;
  },
};
