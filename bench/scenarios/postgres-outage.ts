import { afterTheBound } from '../../test/support/catalog.js';
import { percentile, percentWhere } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import { cacheStatusOf, type Reply } from '../harness/instance.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { recovers } from '../harness/recovery.js';
import { atRate } from '../harness/sampling.js';

const CACHED = idsFrom(1, 500);
const UNCACHED = idsFrom(501, 1_000);

const isMarked = (reply: Reply) => cacheStatusOf(reply).includes('stale');
const saysWhenToRetry = ({ status, headers }: Reply) => status === 503 && 'retry-after' in headers;

export const postgresOutage: Scenario = {
  about: 'Postgres is killed; 500 cached and 500 other products are asked for',
  async run(lab) {
    const { server } = await lab.catalogs();
    const found = await lab.each(CACHES, 10_000, async (site) => {
      const instance = await site.start({ onDemand: true });
      const send = (ids: string[]) =>
        atRate(ids, 500, (id) => instance.ask(productPath(id), { timeoutMs: 5_000 }));
      await instance.fill(CACHED);

      await server.kill();
      await afterTheBound();
      const [cached, others] = await Promise.all([send(CACHED), send(UNCACHED)]);
      await server.restart();

      const waits = others.map(({ milliseconds }) => milliseconds);
      return {
        served: percentWhere(cached, ({ status }) => status === 200),
        marked: percentWhere(cached, isMarked),
        refused: percentWhere(others, saysWhenToRetry),
        p99: percentile(waits, 99),
        recovers: await recovers(async () => {
          const replies = await send(['1', '2000']);
          return replies.every((reply) => reply.status === 200 && !isMarked(reply));
        }),
      };
    });
    return [
      { measure: 'cached: served, %', values: found('served'), targets: [{ exactly: 100 }] },
      { measure: 'cached: marked stale, %', values: found('marked'), targets: [{ exactly: 100 }] },
      { measure: 'others: 503 with Retry-After, %', values: found('refused'), targets: [{ exactly: 100 }] },
      { measure: 'others: p99, ms', values: found('p99') },
      { measure: 'recovers unaided', values: found('recovers'), targets: [{ exactly: true }] },
    ];
  },
};
