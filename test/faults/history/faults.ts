import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { query } from '../../support/database.js';
import { eventually, TestDatabase, withPort } from '../../support/index.js';
import { copyOf, swapIn } from '../dumps.js';
import type { Dice } from './dice.js';
import type { Judge } from './judge.js';
import type { Ledger } from './ledger.js';
import type { Readers } from './readers.js';
import { allStates } from './rows.js';
import type { Stage } from './stage.js';
import type { Writers } from './writers.js';

export interface Scene {
  readonly stage: Stage;
  readonly ledger: Ledger;
  readonly judge: Judge;
  readonly readers: Readers;
  readonly writers: Writers;
  readonly dice: Dice;
}

/** Does harm, and undoes it. The sleeps are how long the harm lasts. */
export type Fault = (scene: Scene) => Promise<unknown>;

const RECOVERY = { timeoutMs: 30_000 };

/** Takes the database that `replace` puts in place, with whatever it has lost, for one large commit. */
export async function adopt(ledger: Ledger, database: TestDatabase, replace: () => Promise<unknown>) {
  const client = await database.connect();
  const states = await allStates(client);
  await client.end();
  await ledger.commit(states, replace);
}

/** The only faults that excuse a stale mark or a 503, and only until the instances have recovered unaided. */
const outage =
  (fault: Fault): Fault =>
  (scene) =>
    scene.judge.excusing('postgres', async () => {
      await fault(scene);
      for (const instance of scene.stage.instances) {
        await eventually(async () => {
          await scene.readers.answered();
          const paths = ['/products/1', '/products/1/offer', '/health/ready'];
          for (const path of paths) {
            const response = await instance.fetch(path);
            const said = `${response.status} ${response.headers.get('cache-status')} ${await response.text()}`;
            if (/^503|detail=stale|Postgres is out/.test(said)) throw new Error(`No recovery: ${said}`);
          }
        }, RECOVERY);
      }
      await eventually(() => scene.stage.methods.answers(), RECOVERY);
      await scene.readers.answered();
    });

/** One at a time, and alongside the faults of Redis. */
export const FAULTS: Record<string, Fault> = {
  'Postgres crashed': outage(async ({ stage }) => {
    await stage.postgres.kill();
    await sleep(200);
    await stage.postgres.restart();
  }),
  'Postgres restarted': outage(({ stage }) => stage.postgres.restart()),
  'Postgres frozen': outage(async ({ stage, dice }) => {
    stage.postgres.pause();
    await sleep(dice.between(1_200, 2_200));
    stage.postgres.resume();
  }),
  'Postgres restored from a dump': async (scene) => {
    const { stage, writers, ledger } = scene;
    const copy = await copyOf(stage.database, stage.postgres);
    await outage(() => writers.holding(() => adopt(ledger, copy, () => swapIn(copy, stage.database))))(scene);
  },
  'a lagging standby promoted': async (scene) => {
    const { stage, writers, ledger } = scene;
    const [primary, standby] = [stage.postgres, await stage.postgres.startStandby()];
    await query(standby.url, `ALTER SYSTEM SET primary_conninfo = ''`);
    await query(standby.url, 'SELECT pg_reload_conf()');
    await sleep(300);
    const failOver = async () => {
      await primary.kill();
      await standby.promote();
      const copy = new TestDatabase(withPort(stage.database.url, standby.port));
      await adopt(ledger, copy, async () => stage.moveTo(standby));
    };
    await outage(() => writers.holding(failOver))(scene);
    await rm(primary.folder, { recursive: true });
  },
  'connections black-holed': outage(async ({ stage, dice }) => {
    const proxies = dice.pick([[stage.feeds], [stage.loads], [stage.feeds, stage.loads]]);
    for (const proxy of proxies) proxy.blackHole();
    await sleep(dice.between(300, 1_500));
    for (const proxy of proxies) proxy.restore();
  }),
  // A new connection, or two polls in a row, then outlast the 250 ms after which a stale mark is right.
  'feeds cut, then delayed past the bound': ({ stage, judge }) =>
    judge.excusing('postgres', async () => {
      stage.feeds.cut();
      await sleep(100);
      stage.feeds.delay(70);
      await sleep(700);
      stage.feeds.restore();
      await sleep(500);
    }),
  'loads delayed': async ({ stage }) => {
    stage.loads.delay(40);
    await sleep(1_000);
    stage.loads.restore();
  },
  'every row updated at once': ({ writers }) => writers.updateEverything(),
  'an instance paused': async ({ stage, judge, readers, dice }) => {
    const instance = dice.between(0, 2);
    const paused = [stage.instances[instance]!, stage.methods];
    for (const program of paused) program.pause();
    await sleep(dice.between(200, 3_000));
    // These are in its sockets when it wakes, and must see all that it slept through.
    const waiting = Array.from({ length: 20 }, (_, at) =>
      readers.read(at % 2 ? instance : readers.firstWithMethods + (at % 4), dice),
    );
    await sleep(20);
    // A pause can outlast the log's retention, and catching up then takes longer than a read waits for the feed.
    await judge.excusing('postgres', async () => {
      for (const program of paused) program.resume();
      await Promise.all(waiting);
      await sleep(1_000);
    });
  },
  // Never the first, whose memory is watched.
  'an instance killed': async ({ stage, judge, readers, dice }) => {
    const instance = dice.between(1, 2);
    await judge.excusing(instance, async () => {
      await stage.instances[instance]!.kill();
      readers.unready.add(instance);
      await stage.instances[instance]!.restart();
    });
    readers.unready.delete(instance);
  },
};

async function crashRedis({ redis }: Stage): Promise<void> {
  await Promise.all(redis.servers.map((server) => server.kill()));
  await sleep(300);
  await Promise.all(redis.servers.map((server) => server.restart()));
}

/** The sentinels may be in the middle of a failover. */
const tellPrimary = ({ redis }: Stage, command: string) =>
  eventually(async () => (await redis.primary()).command(command), RECOVERY);

/** None of these excuses anything. */
export const REDIS_FAULTS: Record<string, Fault> = {
  'Redis killed': ({ stage }) => crashRedis(stage),
  'Redis flushed': ({ stage }) => tellPrimary(stage, 'FLUSHALL'),
  'Redis frozen': async ({ stage, dice }) => {
    for (const server of stage.redis.servers) server.pause();
    await sleep(dice.between(300, 2_000));
    for (const server of stage.redis.servers) server.resume();
  },
  'Redis restored from an old copy': async ({ stage }) => {
    await tellPrimary(stage, 'SAVE');
    await sleep(700);
    await crashRedis(stage);
  },
  'Sentinel failover': async ({ stage: { redis } }) => {
    const primary = await eventually(async () => {
      const server = await redis.primary();
      if (String(await server.command('INFO', 'replication')).includes('state=online')) return server;
      throw new Error('The primary has no replica yet.');
    }, RECOVERY);
    primary.pause();
    await eventually(async () => (await redis.primary()) !== primary, { ...RECOVERY, intervalMs: 100 });
    primary.resume();
  },
};
