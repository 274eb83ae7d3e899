import { afterTheBound } from '../../test/support/catalog.js';
import { eventually, startProxy } from '../../test/support/index.js';
import { chunks } from '../harness/collections.js';
import { CACHES } from '../harness/contenders.js';
import type { Instance } from '../harness/instance.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import type { Site } from '../harness/site.js';

const RACES = idsFrom(1, 40);
const SETUP = { needs: 'several instances', onDemand: true } as const;
const NEW_NAME = 'Renamed';
/** Fewer than the pool has connections, so that all of a wave's loads are under way together. */
const WAVE = 8;
const DATABASE_DELAY_MS = 400;

export const races: Scenario = {
  about: 'Old rows still served after a write that was properly invalidated, out of 40',
  async run(lab) {
    const slow = await lab.each(CACHES, 10_000, async (site) => ({ old: await slowLoads(site) }));
    const rolledBack = await lab.each(CACHES, 10_000, async (site) => ({ old: await redisRollBack(site) }));
    return [
      { measure: 'a slow load overlaps the write', values: slow('old'), targets: [{ exactly: 0 }] },
      { measure: 'Redis returns with older data', values: rolledBack('old'), targets: [{ exactly: 0 }] },
    ];
  },
};

// The reader's query sees the old name → the writer commits and invalidates → the query's rows arrive.
async function slowLoads(site: Site): Promise<number> {
  const proxy = await startProxy(site.database.url);
  const env = { DATABASE_URL: proxy.url, FEED_DATABASE_URL: site.database.url, DATABASE_TIMEOUT: '10s' };
  const [reader, writer] = await Promise.all([site.start({ ...SETUP, env }), site.start(SETUP)]);
  await Promise.all(idsFrom(101, 200).map((id) => reader.expect(productPath(id)))); // Opens the pool.

  proxy.delay(DATABASE_DELAY_MS);
  for (const wave of chunks(RACES, WAVE)) {
    const counted = await site.database.startCounting();
    let answered = 0;
    const reads = Promise.all(wave.map((id) => reader.expect(productPath(id)).then(() => answered++)));
    await eventually(async () => (await counted()).productRows >= wave.length, { intervalMs: 5 });
    await rename(writer, wave);
    const wasTooLate = answered > 0;
    await reads;
    if (wasTooLate)
      throw new Error(`${site.contender}: a load ended before the write did, so there was no race.`);
  }
  proxy.restore();
  return countOld([reader, writer]);
}

// Redis saves the old name → the writer commits and invalidates → Redis crashes and loads what it saved.
async function redisRollBack(site: Site): Promise<number> {
  const writer = await site.start(SETUP);
  await writer.fill(RACES);
  await eventually(async () => Number(await site.redis.command('DBSIZE')) >= RACES.length);
  await afterTheBound();
  await site.redis.command('SAVE');

  await rename(writer, RACES);
  await site.redis.kill();
  await site.redis.restart();
  return countOld([await site.start(SETUP)]);
}

function rename(writer: Instance, ids: string[]): Promise<unknown> {
  return Promise.all(ids.map((id) => writer.call('PATCH', `/admin/products/${id}`, { name: NEW_NAME })));
}

async function countOld(instances: Instance[]): Promise<number> {
  await afterTheBound();
  const old = new Set<string>();
  for (const instance of instances) {
    for (const id of RACES) {
      const { name } = await instance.call<{ name: string }>('GET', productPath(id));
      if (name !== NEW_NAME) old.add(id);
    }
  }
  return old.size;
}
