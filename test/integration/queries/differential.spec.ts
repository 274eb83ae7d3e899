import { isDeepStrictEqual } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, it, jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import pg from 'pg';
import { PreheatModule, Readiness, Savings } from 'nestjs-preheat';
import { ManualClock } from 'nestjs-preheat/testing';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { Sessions } from '../../../libs/preheat/src/queries/sessions.js';
import { Dice } from '../../faults/history/dice.js';
import { query } from '../../support/database.js';
import {
  type PostgresServer,
  type RedisServer,
  startPostgres,
  startProxy,
  startRedis,
} from '../../support/index.js';
import { Program, ROLES, SCHEMA, type Statement, type Step } from './programs.js';

const FIRST_SEED = Number(process.env.SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.RUNS ?? 1) }, (_, at) => FIRST_SEED + at);
const STEPS = 400;
/** Whose each connection is. The last is another program's, which has no cache. */
const INSTANCE_OF = [0, 0, 0, 1, 1, 2];

// A server each, since the programs alter roles, which all of a server's databases share.
let plainServer: PostgresServer;
let cachedServer: PostgresServer;
let redis: RedisServer;
beforeAll(async () => {
  [plainServer, cachedServer, redis] = await Promise.all([startPostgres(), startPostgres(), startRedis()]);
});
afterAll(() => Promise.all([plainServer, cachedServer, redis].map((server) => server.stop())));
afterEach(() => void jest.restoreAllMocks());

/** With the clock stopped no poll comes by itself, so only the read's own can make it exact. */
async function startInstance(pool: pg.Pool) {
  const clock = new ManualClock();
  const options = {
    pool,
    clock,
    queries: true,
    install: true,
    redis: { url: redis.url, timeout: '10s' },
  } as const;
  const app = await Test.createTestingModule({ imports: [PreheatModule.forRoot(options)] }).compile();
  app.useLogger(false);
  await (await app.init()).get(Readiness).whenReady;
  return { app, clock };
}

async function startApplication(server: PostgresServer, isCached: boolean) {
  await query(server.url, ROLES);
  const database = await server.createDatabase();
  await database.query(SCHEMA);
  // Behind a proxy, a read that misses is rewritten to show that the primary answered it.
  const proxy = await startProxy(database.url);
  const pools = [database, proxy, database].map(({ url }) => new pg.Pool({ connectionString: url }));
  for (const pool of pools) pool.on('error', () => {});
  const instances: Awaited<ReturnType<typeof startInstance>>[] = [];
  for (const pool of isCached ? pools.slice(0, -1) : []) instances.push(await startInstance(pool));
  const clients = await Promise.all(INSTANCE_OF.map((instance) => pools[instance]!.connect()));

  // The two servers give new tables and types different ids, so each is named by when it was first seen.
  const ids = new Map<number, string>();
  const nameOf = (id: number) => (id < 16_384 ? id : (ids.get(id) ?? ids.set(id, `#${ids.size}`).get(id)));
  const describe = ({ command, rowCount, rows, fields }: pg.QueryResult) => ({
    command,
    rowCount,
    rows,
    fields: fields.map((field) => ({
      ...field,
      tableID: nameOf(field.tableID),
      dataTypeID: nameOf(field.dataTypeID),
    })),
  });
  const send = (at: number, statement: Statement) => clients[at]!.query({ ...statement });

  return {
    async run({ statements, changesSchema }: Step) {
      const outcomes = await Promise.allSettled(statements.map(([at, statement]) => send(at, statement)));
      // Only another process's change of schema may take 100 ms to show.
      for (const [instance, { clock }] of changesSchema ? instances.entries() : [])
        if (instance !== INSTANCE_OF[statements[0]![0]]) clock.advance('101ms');
      return outcomes.map((outcome) => {
        if (outcome.status === 'fulfilled') return [outcome.value].flat().map(describe);
        const { name, code, message, position } = outcome.reason as pg.DatabaseError;
        return { name, code, message, position };
      });
    },
    hits: () =>
      instances.map(({ app }) =>
        app
          .get(Savings)
          .report()
          .statements.reduce((sum, { hits }) => sum + hits, 0),
      ),
    async stop() {
      for (const client of clients) client.release(true);
      for (const { app } of instances) await app.close();
      await Promise.all(pools.map((pool) => pool.end()));
      await Promise.all([proxy.stop(), database.drop()]);
      await query(server.url, 'DROP ROLE clerk, guest, readers');
    },
  };
}

/** Runs one program with and without the cache, up to the first statement on which the two differ. */
async function compare(seed: number) {
  const both = await Promise.all([
    startApplication(plainServer, false),
    startApplication(cachedServer, true),
  ]);
  const changes: string[] = [];
  let errors = 0;
  try {
    for (const step of new Program(new Dice(seed).fork(), INSTANCE_OF.length).steps(STEPS)) {
      const [plain, cached] = await Promise.all([both[0].run(step), both[1].run(step)]);
      for (const [at, [connection, statement]] of step.statements.entries()) {
        if (!/^SELECT (?!set_|public|raise)/.test(statement.text))
          changes.push(`${connection}: ${statement.text}`);
        if (!Array.isArray(plain[at])) errors++;
        if (isDeepStrictEqual(plain[at], cached[at])) continue;
        const difference = {
          connection,
          statement,
          plain: plain[at],
          cached: cached[at],
          after: changes.slice(-25),
        };
        return { difference: JSON.stringify(difference, undefined, 1), errors, hits: both[1].hits() };
      }
    }
    return { errors, hits: both[1].hits() };
  } finally {
    await Promise.all(both.map((application) => application.stop()));
  }
}

it.each(SEEDS)(
  'gives a whole application the same rows, fields and errors as Postgres does, with seed %i',
  async (seed) => {
    const { difference, errors, hits } = await compare(seed);

    expect(difference).toBeUndefined();
    expect(Math.min(...hits)).toBeGreaterThan(20);
    expect(errors).toBeGreaterThan(20);
  },
  180_000,
);

it('catches a library that does not wait for a poll', async () => {
  jest.spyOn(Feed.prototype, 'hasPolledSince').mockReturnValue(true);

  expect((await compare(1)).difference).toBeDefined();
});

it('catches a library that looks at each session only once', async () => {
  jest.spyOn(Sessions.prototype, 'isKnown').mockImplementation((client) => client.session !== undefined);

  expect((await compare(1)).difference).toBeDefined();
});
