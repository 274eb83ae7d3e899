import { Catalogs } from '../harness/catalogs.js';
import type { Scenario } from '../harness/lab.js';
import { updateRows } from '../harness/pgbench.js';
import type { Row } from '../harness/report.js';
import { switchTriggers } from '../harness/seed.js';

const PRODUCTS = 10_000;
const LEAST_SHARE = { off: 0.65, on: 0.85 };

export const writes: Scenario = {
  about: 'Single-row updates a second, with the triggers on and off',
  async run(lab) {
    const rows: Row[] = [];
    for (const fsync of ['off', 'on'] as const) {
      const catalogs = await Catalogs.start({ fsync, full_page_writes: fsync });
      try {
        const [watched, unwatched] = [await catalogs.clone(PRODUCTS), await catalogs.clone(PRODUCTS)];
        await switchTriggers(unwatched, 'off');
        for (const protocol of ['extended', 'prepared'] as const) {
          const updates = { table: 'products', rows: PRODUCTS, seconds: lab.options.seconds, protocol };
          const values = await lab.interleave({
            preheat: () => updateRows(watched, updates),
            'triggers off': () => updateRows(unwatched, updates),
          });
          rows.push({
            measure: `fsync ${fsync}, ${protocol === 'prepared' ? 'a prepared statement' : 'planned each time'}`,
            values,
            targets: [{ atLeast: LEAST_SHARE[fsync], of: 'triggers off' }],
          });
        }
      } finally {
        await catalogs.server.stop();
      }
    }
    return rows;
  },
};
