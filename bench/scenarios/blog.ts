import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, startRedis } from '../../test/support/index.js';
import { Catalog } from '../harness/catalogs.js';
import { median } from '../harness/collections.js';
import { Instance } from '../harness/instance.js';
import type { Lab, Scenario } from '../harness/lab.js';
import { BEST_PEER, type Row } from '../harness/report.js';
import type { Timing } from '../harness/time-calls.js';
import type { Outcome } from '../peers/blog/traffic.js';

const ALL = [
  'preheat',
  'hand-written',
  'whole tables',
  'bentocache',
  'cache-manager',
  'TypeORM cache',
  'no-cache',
];
const TIMED = ['preheat', 'bentocache', 'cache-manager', 'no-cache'];
const ARGUMENTS = ['--import=@swc-node/register/esm-register', 'bench/peers/blog/main.ts'];
/** A difference of a few percent shows only over many short turns. */
const TURNS_PER_ROUND = 6;
/** As many turns' worth go untimed, for the JIT. */
const WARM_UP_TURNS = 12;

export const blog: Scenario = {
  about: 'Cached methods in a blog on TypeORM, under Zipf reads with 1% writes by plain SQL',
  async run(lab) {
    const closers: (() => Promise<unknown>)[] = [];
    try {
      const instances = new Map<string, Instance>();
      const outcomes = new Map<string, Outcome & { statements: number }>();
      for (const name of ALL.filter(
        (one) => (lab.options.only as string[] | undefined)?.includes(one) ?? true,
      )) {
        console.error(`  ${name}`);
        const { instance, database } = await start(lab, name, closers);
        const counted = await database.startCounting();
        const outcome = await instance.call<Outcome>('POST', '/traffic', 2 * lab.options.seconds);
        outcomes.set(name, {
          ...outcome,
          statements: (1_000 * (await counted()).statements) / outcome.reads,
        });
        instance.pause();
        if (TIMED.includes(name)) instances.set(name, instance);
      }
      const column = (finding: keyof Outcome | 'statements') =>
        Object.fromEntries([...outcomes].map(([name, outcome]) => [name, outcome[finding]]));
      const byHand = outcomes.get('hand-written')?.hitsByKey;
      return [
        { measure: 'Old answers', values: column('oldAnswers'), targets: [{ exactly: 0 }] },
        {
          measure: 'Hits on lookups by key, %',
          values: column('hitsByKey'),
          targets: byHand ? [{ atLeast: byHand - 3 }] : [],
        },
        { measure: 'Hits on the feed, %', values: column('hitsOfFeed') },
        { measure: 'Statements for 1,000 reads', values: column('statements') },
        ...(await timings(lab, instances)),
      ];
    } finally {
      for (const close of closers.reverse()) await close();
    }
  },
};

async function start(lab: Lab, name: string, closers: (() => Promise<unknown>)[]) {
  const { server } = await lab.catalogs();
  const { url } = await server.createDatabase();
  const [redis, port] = [await startRedis(), await freePort()];
  const env = { CONTENDER: name, PORT: String(port), DATABASE_URL: url, REDIS_URL: redis.url };
  const instance = new Instance(port, process.execPath, ARGUMENTS, env);
  closers.push(
    () => redis.kill(),
    () => instance.kill(),
  );
  return {
    instance: await instance.ready(),
    database: new Catalog(server.url, new URL(url).pathname.slice(1)),
  };
}

async function timings({ options }: Lab, instances: Map<string, Instance>): Promise<Row[]> {
  const take = async (instance: Instance, path: string, seconds: number) => {
    instance.resume();
    // The timers that came due while it was frozen run first.
    await sleep(20);
    const { nanoseconds } = await instance.call<Timing>('POST', path, seconds);
    instance.pause();
    return nanoseconds;
  };
  const time = async (path: string, names: string[], seconds: number) => {
    const entrants = [...instances]
      .filter(([name]) => names.includes(name))
      .map(([name, instance]) => ({ name, instance, times: [] as number[] }));
    for (const { instance } of entrants) await take(instance, path, WARM_UP_TURNS * seconds);
    for (let turn = 0; turn < options.rounds * TURNS_PER_ROUND; turn++) {
      for (const { instance, times } of entrants) times.push(await take(instance, path, seconds));
    }
    return Object.fromEntries(entrants.map(({ name, times }) => [name, median(times)]));
  };
  const caches = TIMED.filter((name) => name !== 'no-cache');
  const twiceAsQuick = [{ atMost: 0.5, of: BEST_PEER }];
  return [
    {
      measure: 'A hit on a user, ns',
      values: await time('/user', caches, options.seconds / 50),
      targets: twiceAsQuick,
    },
    {
      measure: 'A hit on an article, ns',
      values: await time('/article', caches, options.seconds / 50),
      targets: twiceAsQuick,
    },
    {
      measure: 'An uncached query, ns',
      values: await time('/uncached', ['preheat', 'no-cache'], options.seconds / 10),
      targets: [{ atMost: 1.03, of: 'no-cache' }],
    },
  ];
}
