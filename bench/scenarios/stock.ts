import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ADMIN_TOKEN, startRedis } from '../../test/support/index.js';
import { Catalogs } from '../harness/catalogs.js';
import type { Instance } from '../harness/instance.js';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { Site } from '../harness/site.js';

const [BUYERS, UNITS] = [1_000, 100];
const PLENTY = 100_000_000;
const MAX_STALENESS_MS = 100;
/** The first variant of the first product. */
const VARIANT = 2;

export const stock: Scenario = {
  about: 'POST /admin/stock on one hot product, with fsync on and an Idempotency-Key on each request',
  async run(lab) {
    const catalogs = await Catalogs.start({ fsync: 'on', full_page_writes: 'on' });
    const site = new Site('preheat', await catalogs.clone(100), await startRedis(), []);
    const restock = (units: number) =>
      site.database.query(`UPDATE product_variants SET stock = ${units} WHERE id = ${VARIANT}`);
    try {
      const instances = await Promise.all([1, 2, 3].map(() => site.start({ onDemand: true })));
      await restock(UNITS);
      const replies = await Promise.all(Array.from({ length: BUYERS }, (_, buyer) => buy(instances, buyer)));
      const answered = (status: number) => ({
        preheat: replies.filter((reply) => reply.status === status).length,
      });
      const rows: Row[] = [
        {
          measure: `${BUYERS} buyers on three instances: served`,
          values: answered(200),
          targets: [{ exactly: UNITS }],
        },
        { measure: 'refused', values: answered(409), targets: [{ exactly: BUYERS - UNITS }] },
      ];

      await restock(PLENTY);
      await rush(instances, instances[0] as Instance, 64, 2 * lab.options.seconds); // Warms the JIT.

      let oldReads = 0;
      for (const [serving, connections] of [
        [1, 64],
        [3, 64],
        [1, 16],
      ] as const) {
        const round = async () => {
          await restock(PLENTY);
          await sleep(MAX_STALENESS_MS);
          const result = await rush(
            instances.slice(0, serving),
            instances[2] as Instance,
            connections,
            lab.options.seconds,
          );
          oldReads += result.oldReads;
          return result.perSecond;
        };
        const measure = `changes a second: ${connections} connections to ${serving === 1 ? 'one instance' : 'three'}`;
        rows.push({
          measure,
          values: await lab.interleave({ preheat: round }),
          targets: [{ atLeast: 1_000 }],
        });
      }
      return [
        ...rows,
        { measure: 'reads behind the bound', values: { preheat: oldReads }, targets: [{ exactly: 0 }] },
      ];
    } finally {
      await site.close();
      await catalogs.server.stop();
    }
  },
};

function buy(instances: Instance[], buyer: number) {
  return (instances[buyer % instances.length] as Instance).ask('/admin/stock', {
    method: 'POST',
    headers: {
      authorization: `Bearer ${ADMIN_TOKEN}`,
      'content-type': 'application/json',
      'idempotency-key': randomUUID(),
    },
    body: JSON.stringify({ changes: [{ variantId: VARIANT, by: -1 }] }),
  });
}

/** Buys as fast as it can, while a reader checks that it sees each sale that was acknowledged a bound ago. */
async function rush(instances: Instance[], reader: Instance, connections: number, seconds: number) {
  const start = performance.now();
  const isOver = () => performance.now() - start > seconds * 1_000;
  const soldAt: number[] = [];
  let oldReads = 0;

  const keepBuying = async (buyer: number) => {
    while (!isOver()) {
      const { status, body } = await buy(instances, buyer);
      if (status !== 200) throw new Error(`A change answered ${status}: ${body.toString()}`);
      soldAt.push(performance.now());
    }
  };
  const keepReading = async () => {
    for (; !isOver(); await sleep(5)) {
      const bound = performance.now() - MAX_STALENESS_MS;
      const due = soldAt.findLastIndex((time) => time < bound) + 1;
      const { variants } = await reader.call<{ variants: [{ stock: number }] }>('GET', '/products/1');
      if (PLENTY - variants[0].stock < due) oldReads++;
    }
  };
  await Promise.all([keepReading(), ...Array.from({ length: connections }, (_, buyer) => keepBuying(buyer))]);
  return { perSecond: (soldAt.length * 1_000) / (performance.now() - start), oldReads };
}
