// Two flash sales on a service of its own, one cold and one warmed, and what each cost the database.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import type { SaleJob, Status } from 'nestjs-preheat';
import { eventually, startService, temporaryFolder } from '../test/support/index.js';
import { type Crowd, sendCrowd } from './demo-crowd.js';

const upTo = (most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${most}.`);
};

const { seconds, products, rate } = new Command('npm run demo --')
  .option('--seconds <n>', 'how long each sale lasts', upTo(300), 12)
  .option('--products <n>', 'how many products each sale has', upTo(20_000), 3_000)
  .option('--rate <n>', 'requests a second', upTo(5_000), 1_000)
  .parse()
  .opts<{ seconds: number; products: number; rate: number }>();

const BEST_SELLERS = 100;
const idsFrom = (first: number, length = products) =>
  Array.from({ length }, (_, offset) => String(first + offset));
const bestSellers = idsFrom(1, BEST_SELLERS);
const [coldSale, warmedSale] = [idsFrom(BEST_SELLERS + 1), idsFrom(BEST_SELLERS + 1 + products)];

console.log('Starting a service on an embedded database of its own.');
const folder = temporaryFolder();
const rows = Array.from(
  { length: BEST_SELLERS + 2 * products },
  (_, at) => `Bargain ${at + 1},${5 + (at % 90)}.99`,
);
writeFileSync(join(folder, 'products.csv'), ['name,price', ...rows].join('\n'));
const token = randomBytes(12).toString('hex');
const service = await startService({
  cwd: folder,
  args: ['products.csv'],
  // As in a large catalog, the products of a sale are not among those that are warm anyway.
  env: {
    ADMIN_TOKEN: token,
    WARMUP_BLOCKING: '50',
    WARMUP_BACKGROUND: '50',
    REFRESH_TIERS: 'S:5:30s,A:95:1m',
    REFRESH_CRON: 'off',
  },
});
console.log(`\n  Dashboard  ${service.url}/admin\n  Token      ${token}\n`);

async function admin<Reply>(path: string, body?: object): Promise<Reply> {
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
  const method = body ? 'POST' : 'GET';
  const response = await service.fetch(`/admin/${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`/admin/${path} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Reply;
}

/** What the caches have asked of the database for products, refreshes included. */
async function databaseLoad() {
  const { loads = 0, rows: keys = 0 } =
    (await admin<Status>('status')).caches.find(({ name }) => name === 'product')?.origin ?? {};
  return { loads, keys };
}

const results: Record<string, object> = {};

async function measure(name: string, step: () => Promise<Crowd | undefined>): Promise<void> {
  const before = await databaseLoad();
  const crowd = await step();
  const after = await databaseLoad();
  results[name] = { queries: after.loads - before.loads, 'rows read': after.keys - before.keys, ...crowd };
}

async function warmUp(): Promise<undefined> {
  const ratePerSecond = Math.ceil((products * 4) / seconds);
  const { id } = await admin<SaleJob>('warmups', { productIds: warmedSale, ratePerSecond });
  const isHeld = async () => (await admin<SaleJob>(`warmups/${id}`)).instances[0]?.state === 'complete';
  await eventually(isHeld, { timeoutMs: seconds * 1_000 + 30_000, intervalMs: 250 });
}

const sale = (ids: string[]) => () => sendCrowd(service.url, ids, { rate, seconds });

const ordinaryTraffic = () => sendCrowd(service.url, bestSellers, { rate: rate / 2, seconds: seconds / 2 });

try {
  console.log('An ordinary day: shoppers look at the best sellers.');
  await ordinaryTraffic();
  console.log(`A sale of ${products} cold products: ${rate} requests a second for ${seconds} s.`);
  await measure('sale without warm-up', sale(coldSale));
  console.log(`Warming up ${products} others.`);
  await measure('the warm-up', warmUp);
  console.log('The same sale on those.\n');
  await measure('sale after warm-up', sale(warmedSale));
  console.table(results);
  // Leaves a person the time to look at the charts.
  if (process.stdout.isTTY) await ordinaryTraffic();
} finally {
  await service.stop();
}
