import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicroseconds } from '../harness/cpu.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { updateRows } from '../harness/pgbench.js';
import { atRate } from '../harness/sampling.js';

const PRODUCTS = 10_000;
const SECONDS = 5;
const WRITES_A_SECOND = 200;

export const polls: Scenario = {
  about: "The share of a Postgres core that one instance's polls take, in percent",
  async run(lab) {
    if (process.platform !== 'linux') return [];
    const site = await lab.site('preheat', PRODUCTS);
    const { database } = site;
    const instance = await site.start({ onDemand: true });
    await site.settle();
    const [{ pid }] = (await database.query(
      `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'preheat feed'`,
    )) as [{ pid: number }];

    const reads = () => atRate(idsFrom(1, SECONDS * 10), 10, () => instance.expect(productPath('1')));
    const writes = () =>
      updateRows(database, {
        table: 'products',
        rows: PRODUCTS,
        seconds: SECONDS,
        perSecond: WRITES_A_SECOND,
      });
    const shareDuring = async (measure: string, work: () => Promise<unknown>) => {
      const [cpuBefore, start] = [cpuMicroseconds(pid), performance.now()];
      await work();
      return {
        measure,
        values: { preheat: (cpuMicroseconds(pid) - cpuBefore) / 10 / (performance.now() - start) },
      };
    };

    const rows = [
      await shareDuring('reads, and no writes', reads),
      await shareDuring(`reads, and ${WRITES_A_SECOND} writes a second`, () =>
        Promise.all([reads(), writes()]),
      ),
    ];
    await sleep(10_000);
    return [...rows, await shareDuring('no read for 10 s', () => sleep(SECONDS * 1_000))];
  },
};
