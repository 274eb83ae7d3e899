import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, TestDatabase } from '../test/support/index.js';
import { Shop, Shoppers } from './harness/vendure-shop.js';
const url = 'postgres://postgres@127.0.0.1:54329/v';
const db: any = new TestDatabase(url);
db.startCounting = async () => async () => ({ statements: 0, polls: 0 });
if (process.argv[2] === 'populate') {
  await Shop.populate(url);
  await db.query('ANALYZE');
}
const shop = await new Shop(
  await freePort(),
  process.env.C ?? 'exact',
  url,
  undefined as any,
  process.env.PROF,
).ready();
const shoppers = await Shoppers.of(db, 0);
const report = async () => {
  shop.logs = '';
  process.kill(shop.pid, 'SIGWINCH');
  while (!/\}\n/.test(shop.logs)) await sleep(100);
  return JSON.parse(shop.logs.slice(shop.logs.indexOf('{"mode')));
};
console.log(
  await shoppers.browse(shop, Number(process.env.CL ?? 16), { answers: Number(process.env.W ?? 400) }),
);
console.log(shop.logs.slice(-600));
const a = await report();
console.log(
  await shoppers.browse(shop, Number(process.env.CL ?? 16), { answers: Number(process.env.N ?? 400) }),
);
const b = await report();
console.log(a.total, b.total, shoppers.oldAnswers);
for (const s of b.statements) {
  const o = a.statements.find((x) => x.id === s.id) ?? { hits: 0, misses: 0, bypasses: 0 };
  if (s.misses + s.bypasses > o.misses + o.bypasses)
    console.log(
      s.hits - o.hits,
      s.misses - o.misses,
      s.bypasses - o.bypasses,
      s.reason ?? '',
      s.tables.join().replaceAll('public.', ''),
      s.sql.slice(s.sql.lastIndexOf('WHERE')).slice(0, 130),
    );
}
await shop.stop();
process.exit();
