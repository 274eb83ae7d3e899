import { Catalogs } from '../harness/catalogs.js';
import type { Scenario } from '../harness/lab.js';
import { updateRows } from '../harness/pgbench.js';
import type { Row } from '../harness/report.js';

const PRODUCTS = 10_000;
const LEAST_SHARE = { off: 0.7, on: 0.85 };

export const writes: Scenario = {
  about: 'Single-row updates a second, with the triggers on and off',
  async run(lab) {
    const rows: Row[] = [];
    for (const fsync of ['off', 'on'] as const) {
      const catalogs = await Catalogs.start({ fsync, full_page_writes: fsync });
      try {
        const [watched, unwatched] = [await catalogs.clone(PRODUCTS), await catalogs.clone(PRODUCTS)];
        // The catalog's own triggers stay. Ours log only while an instance asks them to.
        await unwatched.query('DROP SCHEMA preheat CASCADE');
        await watched.query('SELECT preheat.log_for(3600)');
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
        if ((await watched.query('SELECT FROM preheat.changes WHERE key IS NOT NULL LIMIT 1')).length === 0)
          throw new Error('The triggers logged no row.');
      } finally {
        await catalogs.server.stop();
      }
    }
    return rows;
  },
};
