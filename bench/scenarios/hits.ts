import { CACHES, CEILINGS } from '../harness/contenders.js';
import { productPath, zipfIds } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row, type Target } from '../harness/report.js';
import { throughput } from '../harness/throughput.js';
import { BROWSER_HEADERS } from '../harness/wrk.js';

const ZIPF = { name: 'Zipf', products: 10_000, ids: zipfIds(100_000, 10_000) };

const LEVEL_WITH_CEILINGS: Target[] = [
  { atLeast: 1.4, of: 'bare' },
  { atLeast: 1, of: 'nginx' },
];
const ENCODINGS = [
  { name: 'plain', setup: {}, targets: [{ atLeast: 2.2, of: BEST_PEER }, ...LEVEL_WITH_CEILINGS] },
  { name: 'gzip', setup: { needs: 'gzip' } as const, targets: [{ atLeast: 5, of: BEST_PEER }] },
];

export const hits: Scenario = {
  about: 'Memory hits a second on GET /products/:id, with every feature on',
  async run(lab) {
    const able = [...CACHES, 'no-cache', ...CEILINGS] as const;
    const all = lab.choose(able, [...CACHES, ...CEILINGS]);
    const quickest = lab.choose(able, ['preheat', 'layered-loader', ...CEILINGS]);
    const traffics = [
      { ...ZIPF, headers: {}, contenders: all },
      { ...ZIPF, name: "Zipf, a browser's headers", headers: BROWSER_HEADERS, contenders: quickest },
      // The first trace only: the rest are there for the hit ratio.
      ...lab.options.traces.slice(0, 1).map((trace) => ({ ...trace, headers: {}, contenders: quickest })),
    ];
    const rows: Row[] = [];
    for (const { name, products, ids, headers, contenders } of traffics) {
      for (const { name: encoding, setup, targets } of ENCODINGS) {
        const contest = {
          products,
          paths: ids.map(productPath),
          setup,
          headers,
          cacheStatus: 'detail=memory',
        };
        rows.push({
          measure: `${encoding}, ${name}`,
          values: await throughput(lab, contenders, contest),
          targets,
        });
      }
    }
    return rows;
  },
};
