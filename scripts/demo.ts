// Two flash sales on a service of its own, one cold and one warmed, and what each cost the database.
// The warmed one also has its prices drop at one instant, and come back at another.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import type { SaleJob, Status } from 'nestjs-preheat';
import { eventually, startService, temporaryFolder } from '../test/support/index.js';
import { sendCrowd, summarize, type Visit } from './demo-crowd.js';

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
/** Below every regular price. */
const SALE_PRICE = '2.49';

console.log('Starting a service on an embedded database of its own.');
const folder = temporaryFolder();
const rows = Array.from(
  { length: BEST_SELLERS + 2 * products },
  (_, at) => `B-${at + 1},Bargain ${at + 1},${5 + (at % 90)}.99`,
);
writeFileSync(join(folder, 'products.csv'), ['sku,name,price', ...rows].join('\n'));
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

// Ids follow the order of the file, after those that the sample had.
const { items } = (await (await service.fetch('/products?sku=B-1')).json()) as { items: [{ id: string }] };
const firstId = Number(items[0].id);
const idsAfter = (skipped: number, length = products) =>
  Array.from({ length }, (_, offset) => String(firstId + skipped + offset));
const bestSellers = idsAfter(0, BEST_SELLERS);
const [coldSale, warmedSale] = [idsAfter(BEST_SELLERS), idsAfter(BEST_SELLERS + products)];

/** An object is sent as JSON, and text as a CSV file. */
async function admin<Reply>(path: string, content?: object | string): Promise<Reply> {
  const [type, body] =
    typeof content === 'string' ? ['text/csv', content] : ['application/json', JSON.stringify(content)];
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': type };
  const response = await service.fetch(`/admin/${path}`, { method: content ? 'POST' : 'GET', headers, body });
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

async function measure<Result extends Visit[] | undefined>(
  name: string,
  step: () => Promise<Result>,
): Promise<Result> {
  const before = await databaseLoad();
  const visits = await step();
  const after = await databaseLoad();
  const load = { queries: after.loads - before.loads, 'rows read': after.keys - before.keys };
  results[name] = { ...load, ...(visits && summarize(visits)) };
  return visits;
}

/** Imports a sale price for the middle third of a crowd that comes at `crowdAt`. */
async function schedulePrices(crowdAt: number): Promise<[opens: number, closes: number]> {
  const [opens, closes] = [1, 2].map((thirds) => Math.round(crowdAt + (thirds * seconds * 1_000) / 3)) as [
    number,
    number,
  ];
  const terms = [SALE_PRICE, new Date(opens).toISOString(), new Date(closes).toISOString()].join();
  const lines = warmedSale.map((id) => `B-${Number(id) - firstId + 1},${terms}`);
  await admin('imports', ['sku,sale_price,sale_starts_at,sale_ends_at', ...lines].join('\n'));
  return [opens, closes];
}

/** What the shoppers saw before, between and after the instants. Requests that span one, or failed, are left out. */
function pricesSeen(visits: Visit[], instants: number[]) {
  const phaseAt = (time: number) => instants.filter((instant) => instant <= time).length;
  return Object.fromEntries(
    ['before it opens', 'while it is open', 'after it closes'].map((name, phase) => {
      const within = visits.filter(
        ({ sentAt, milliseconds, price }) =>
          price !== undefined && phaseAt(sentAt) === phase && phaseAt(sentAt + milliseconds + 1) === phase,
      );
      const onSale = within.filter(({ price }) => price === SALE_PRICE).length;
      return [
        name,
        {
          'regular price': within.length - onSale,
          'sale price': onSale,
          'p99 ms': summarize(within)['p99 ms'],
        },
      ];
    }),
  );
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

  // Time for the import and the warm-up.
  const crowdAt = Date.now() + 2_000 + products + (seconds * 1_000) / 4;
  const instants = await schedulePrices(crowdAt);
  console.log(
    `Warming up ${products} others, whose prices drop at ${new Date(instants[0]).toLocaleTimeString()}.`,
  );
  await measure('the warm-up', warmUp);
  await sleep(Math.max(0, crowdAt - Date.now()));
  console.log('The same sale on those.\n');
  const visits = await measure('sale after warm-up', sale(warmedSale));

  console.table(results);
  console.log('\nThe answers during the warmed sale:');
  console.table(pricesSeen(visits, instants));
  // Leaves a person the time to look at the charts.
  if (process.stdout.isTTY) await ordinaryTraffic();
} finally {
  await service.stop();
}
