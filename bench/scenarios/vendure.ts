import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { query } from '../../test/support/database.js';
import { freePort, PROJECT_ROOT, startProxy, startRedis } from '../../test/support/index.js';
import { run } from '../../test/support/package.js';
import { Catalog } from '../harness/catalogs.js';
import { median } from '../harness/collections.js';
import { familyCpuSeconds } from '../harness/cpu.js';
import type { Lab, Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { Shop, Shoppers, type Tally } from '../harness/vendure-shop.js';

const FOLDER = join(PROJECT_ROOT, 'bench/vendure');
/** The column that targets are about is the default, exact reads. */
const CONTENDERS = { preheat: 'exact', bounded: 'bounded', 'no-cache': 'no-cache' };
/** In short turns, since V8 drops the compiled code of a process that has been frozen for long. */
const WARM_UP = { turns: 5, answers: 400 };

interface Entrant {
  readonly name: string;
  readonly database: Catalog;
  readonly redisUrl: string;
  readonly shoppers: Shoppers;
  shop: Shop;
}

export const vendure: Scenario = {
  about:
    "Vendure's shop API, unchanged, with `queries: true`: products, lists and collections, with one write by SQL to 100 reads",
  async run(lab) {
    const closers: (() => Promise<unknown>)[] = [];
    try {
      const entrants = await prepare(lab, closers);
      await warmUp(entrants);
      const near = { 16: await measure(lab, entrants, 16), 1: await measure(lab, entrants, 1) };
      const restart = await replaceInstance(entrants[0] as Entrant);
      for (const entrant of entrants) {
        const proxy = await startProxy(entrant.database.url);
        closers.push(() => proxy.stop());
        await open(entrant, proxy.url, 16);
        proxy.delay(1);
      }
      await warmUp(entrants);
      const far = { 16: await measure(lab, entrants, 16), 1: await measure(lab, entrants, 1) };
      const noSlower = [{ atLeast: 1, of: 'no-cache' }];
      return [
        {
          measure: 'Answers a second, 16 clients',
          values: near[16].rate,
          targets: [{ atLeast: 1.8, of: 'no-cache' }],
        },
        {
          measure: 'Statements for an answer',
          values: near[16].statements,
          targets: [{ atMost: 0.05, of: 'no-cache' }],
        },
        { measure: 'Polls for an answer', values: near[16].polls },
        {
          measure: "Postgres's CPU for an answer, ms",
          values: near[16].cpu,
          targets: [{ atMost: 0.1, of: 'no-cache' }],
        },
        { measure: 'Answers a second, 1 client', values: near[1].rate, targets: noSlower },
        {
          measure: 'Answers a second, 16 clients, Postgres 1 ms each way',
          values: far[16].rate,
          targets: noSlower,
        },
        {
          measure: 'Answers a second, 1 client, Postgres 1 ms each way',
          values: far[1].rate,
          targets: noSlower,
        },
        {
          measure: 'Old answers',
          values: Object.fromEntries(entrants.map(({ name, shoppers }) => [name, shoppers.oldAnswers])),
          targets: [{ exactly: 0 }],
        },
        restart(near[16].statements['no-cache'] as number),
      ];
    } finally {
      for (const close of closers.reverse()) await close();
    }
  },
};

async function prepare(lab: Lab, closers: (() => Promise<unknown>)[]): Promise<Entrant[]> {
  await run(PROJECT_ROOT, process.execPath, 'scripts/install-packages.js', FOLDER);
  // A copy, so that the library finds Vendure's own Nest and TypeORM.
  const installed = join(FOLDER, 'node_modules/nestjs-preheat');
  rmSync(installed, { recursive: true, force: true });
  for (const part of ['package.json', 'dist/esm'])
    cpSync(join(PROJECT_ROOT, 'libs/preheat', part), join(installed, part), { recursive: true });

  const { server } = await lab.catalogs();
  const template = await server.createDatabase();
  await Shop.populate(template.url);
  const entrants: Entrant[] = [];
  for (const [name, contender] of Object.entries(CONTENDERS)) {
    console.error(`  ${contender}`);
    const databaseName = `vendure_${entrants.length}`;
    await query(
      server.url,
      `CREATE DATABASE ${databaseName} TEMPLATE ${new URL(template.url).pathname.slice(1)}`,
    );
    const [database, redis] = [new Catalog(server.url, databaseName), await startRedis()];
    await database.query('ANALYZE');
    const shop = await new Shop(
      await freePort(),
      contender,
      database.url,
      redis.url,
      lab.options.profileFolder,
    ).ready();
    const entrant = {
      name,
      database,
      redisUrl: redis.url,
      shop,
      shoppers: await Shoppers.of(database, contender === 'bounded' ? 100 : 0),
    };
    closers.push(
      () => redis.kill(),
      () => entrant.shop.stop(),
    );
    shop.pause();
    entrants.push(entrant);
  }
  return entrants;
}

async function warmUp(entrants: readonly Entrant[]): Promise<void> {
  for (let turn = 0; turn < WARM_UP.turns; turn++) {
    for (const { shop, shoppers } of entrants) {
      shop.resume();
      await shoppers.browse(shop, 16, { answers: WARM_UP.answers });
      shop.pause();
    }
  }
}

/** Replaces its instance, and gives the new one's first answers. */
async function open(entrant: Entrant, databaseUrl: string, answers: number): Promise<Tally> {
  await entrant.shop.stop();
  entrant.shop = await new Shop(
    await freePort(),
    entrant.shop.contender,
    databaseUrl,
    entrant.redisUrl,
  ).ready();
  const tally = await entrant.shoppers.browse(entrant.shop, 16, { answers });
  entrant.shop.pause();
  return tally;
}

async function replaceInstance(entrant: Entrant): Promise<(uncached: number) => Row> {
  entrant.shop.resume();
  const warm = await entrant.shoppers.browse(entrant.shop, 16, { answers: 1_000 });
  const fresh = await open(entrant, entrant.database.url, 1_000);
  return (uncached) => {
    const saved = ({ statements, answers }: Tally) => 100 * (1 - statements / answers / uncached);
    return {
      measure: "Statements saved in a new instance's first 1,000 answers, %",
      values: { preheat: saved(fresh), warm: saved(warm) },
      targets: [{ atLeast: Math.floor(saved(warm) - 5) }],
    };
  };
}

async function measure(lab: Lab, entrants: readonly Entrant[], clients: number) {
  const { server } = await lab.catalogs();
  const rounds = new Map(entrants.map(({ name }) => [name, [] as (Tally & { cpu: number })[]]));
  for (let round = 0; round < lab.options.rounds; round++) {
    for (const { name, shop, shoppers } of entrants) {
      shop.resume();
      // What came due while it was frozen runs first.
      await shoppers.browse(shop, clients, { answers: clients });
      const before = familyCpuSeconds(server.pid);
      const tally = await shoppers.browse(shop, clients, { seconds: 2 * lab.options.seconds });
      rounds.get(name)?.push({ ...tally, cpu: 1_000 * (familyCpuSeconds(server.pid) - before) });
      shop.pause();
    }
  }
  const column = (of: (tally: Tally & { cpu: number }) => number) =>
    Object.fromEntries([...rounds].map(([name, tallies]) => [name, median(tallies.map(of))]));
  return {
    rate: column(({ answers, seconds }) => answers / seconds),
    statements: column(({ answers, statements }) => statements / answers),
    polls: column(({ answers, polls }) => polls / answers),
    cpu: column(({ answers, cpu }) => cpu / answers),
  };
}
