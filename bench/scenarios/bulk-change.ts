import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel } from '../harness/collections.js';
import { cacheStatusOf, type Instance, type Reply } from '../harness/instance.js';
import { idsFrom, productPath } from '../harness/keys.js';
import type { Scenario } from '../harness/lab.js';
import { Wrk } from '../harness/wrk.js';

/** Read all along, and never changed. */
const BUSY = idsFrom(1, 1_000);
/** In memory, and neither read nor changed until the count. */
const UNTOUCHED = idsFrom(1_001, 6_000);
const CHANGED_AND_HELD = idsFrom(8_001, 10_000);
const READERS = 8;
const SETTLING_MS = 2_000;
const REWARMING_MS = 4_000;
const JOB_PERIOD_MS = 2_500;

const isHit = (reply: Reply) => cacheStatusOf(reply).includes('detail=memory');

async function hitShare(instance: Instance, ids: readonly string[]): Promise<number> {
  const replies = await inParallel(ids, READERS, (id) => instance.expect(productPath(id)));
  return (100 * replies.filter(isHit).length) / ids.length;
}

/** Reads without a pause until `work` has ended. */
async function readDuring(instance: Instance, work: Promise<unknown>) {
  const found = { longest: 0, stale: 0 };
  let isOver = false;
  const read = async (first: number) => {
    for (let at = first; !isOver; at += READERS) {
      const reply = await instance.expect(productPath(BUSY[at % BUSY.length] as string));
      found.longest = Math.max(found.longest, reply.milliseconds);
      if (cacheStatusOf(reply).includes('stale')) found.stale++;
    }
  };
  await Promise.all([
    work.finally(() => (isOver = true)),
    ...Array.from({ length: READERS }, (_, at) => read(at)),
  ]);
  return found;
}

export const bulkChange: Scenario = {
  about: 'One transaction changes 100,000 rows, while other products are being read',
  async run(lab) {
    const products = lab.size(100_000);
    const site = await lab.site('preheat', products);
    const { database } = site;
    const instance = await site.start({ onDemand: true });
    await instance.fill([...BUSY, ...UNTOUCHED, ...CHANGED_AND_HELD]);
    await hitShare(instance, [...BUSY, ...CHANGED_AND_HELD]);
    await site.settle();

    const job = database.query(`UPDATE products SET service = 'Free repairs' WHERE id > 8000;
      UPDATE product_variants SET picture = 'new.jpg' WHERE product_id > ${products - 4_000}`);
    const { longest, stale } = await readDuring(
      instance,
      job.then(() => sleep(SETTLING_MS)),
    );
    const untouched = await hitShare(instance, UNTOUCHED);
    await sleep(REWARMING_MS);
    const changed = await inParallel(CHANGED_AND_HELD, READERS, (id) => instance.expect(productPath(id)));
    if (!changed.every(({ body }) => body.includes('Free repairs')))
      throw new Error('An old answer was given.');

    const wrk = new Wrk(instance, [...BUSY, ...UNTOUCHED].map(productPath));
    const whileAJobChanges = (rows: number) => async () => {
      const update = `UPDATE products SET service = md5(random()::text) WHERE id > ${Math.max(products - rows, 8_000)}`;
      const jobs = [0, JOB_PERIOD_MS].map((delay) => sleep(delay).then(() => database.query(update)));
      const [{ perSecond }] = await Promise.all([wrk.run((2 * JOB_PERIOD_MS) / 1_000), ...jobs]);
      return perSecond;
    };
    const rates = await lab.interleave({
      preheat: whileAJobChanges(10_001),
      '9,900 rows': whileAJobChanges(9_900),
    });

    return [
      {
        measure: 'untouched entries that still hit, %',
        values: { preheat: untouched },
        targets: [{ atLeast: 85 }],
      },
      { measure: 'longest answer meanwhile, ms', values: { preheat: longest }, targets: [{ atMost: 100 }] },
      { measure: 'answers marked stale', values: { preheat: stale }, targets: [{ exactly: 0 }] },
      {
        measure: 'changed entries that are warm again unasked, %',
        values: { preheat: (100 * changed.filter(isHit).length) / changed.length },
        targets: [{ atLeast: 85 }],
      },
      {
        measure: 'answers a second while a job changes 10,001 rows every 2.5 s',
        values: rates,
        targets: [{ atLeast: 0.8, of: '9,900 rows' }],
      },
    ];
  },
};
