import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { CACHES } from '../harness/contenders.js';
import { onServiceCore } from '../harness/cores.js';
import { idsFrom } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { BEST_PEER, format } from '../harness/report.js';
import { secondsOf } from '../harness/sampling.js';
import type { Site } from '../harness/site.js';

const SETUP = { memoryMb: 512, onDemand: true };

export const warmRedis: Scenario = {
  about:
    'Products a second that a new instance takes from a warm Redis, beside the quickest peer unless --only names others',
  async run(lab) {
    const ids = idsFrom(1, lab.size(100_000));
    const runs: Record<string, () => Promise<number>> = {};
    for (const contender of lab.choose(CACHES, ['preheat', 'layered-loader'])) {
      const site = await lab.site(contender, ids.length);
      await (await site.start(SETUP)).warm(ids, 1_000_000);
      await site.stopInstances();
      if (contender === 'preheat') runs['Redis alone'] = () => redisAlone(site);
      runs[contender] = async () => {
        const counted = await site.database.startCounting();
        const seconds = await (contender === 'preheat' ? startDuringSale : startAndWarm)(site, ids);
        const { productRows } = await counted();
        await site.stopInstances();
        if (productRows > 0) throw new Error(`${contender} read ${productRows} products from Postgres.`);
        return ids.length / seconds;
      };
    }
    const values = await lab.interleave(runs);
    return [{ measure: `${format(ids.length)} products`, values, targets: [{ atLeast: 2, of: BEST_PEER }] }];
  },
};

/** In a process of its own, since memory that is new to a process is a large part of the cost. */
async function redisAlone(site: Site): Promise<number> {
  const args = ['--import=@swc-node/register/esm-register', 'bench/servers/redis-alone.ts', site.redis.url];
  const { stdout } = await promisify(execFile)(...onServiceCore(process.execPath, args));
  return Number(stdout);
}

/** We take a sale in before we turn ready. That includes reading its ids from Postgres. */
async function startDuringSale(site: Site, ids: readonly string[]): Promise<number> {
  const instance = await site.start(SETUP);
  const last = await instance.expect(`/products/${ids.at(-1)}`);
  if (!String(last.headers['cache-status']).includes('memory'))
    throw new Error('It was ready before it was warm.');
  return Number(/Warm after (\d+) ms/.exec(instance.logs)?.[1]) / 1_000;
}

async function startAndWarm(site: Site, ids: readonly string[]): Promise<number> {
  const instance = await site.start(SETUP);
  return secondsOf(() => instance.warm(ids));
}
