import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, startRedis } from '../../test/support/index.js';
import { Catalog } from './catalogs.js';
import { median } from './collections.js';
import { Instance } from './instance.js';
import type { Lab } from './lab.js';
import type { Timing } from './time-calls.js';

const ARGUMENTS = ['--import=@swc-node/register/esm-register', 'bench/peers/blog/main.ts'];
/** A difference of a few percent shows only over many short turns. */
const TURNS_PER_ROUND = 6;
/** As many turns' worth go untimed, for the JIT. */
const WARM_UP_TURNS = 12;

export async function startBlog(lab: Lab, name: string, closers: (() => Promise<unknown>)[]) {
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

/** Gives a function that times one measurement in each of the named instances, which take turns. */
export function blogTimer({ options }: Lab, instances: Map<string, Instance>) {
  const take = async (instance: Instance, path: string, seconds: number) => {
    instance.resume();
    // The timers that came due while it was frozen run first.
    await sleep(20);
    const { nanoseconds } = await instance.call<Timing>('POST', path, seconds);
    instance.pause();
    return nanoseconds;
  };
  return async (path: string, names: string[], seconds: number) => {
    const entrants = [...instances]
      .filter(([name]) => names.includes(name))
      .map(([name, instance]) => ({ name, instance, times: [] as number[] }));
    for (const { instance } of entrants) await take(instance, path, WARM_UP_TURNS * seconds);
    for (let turn = 0; turn < options.rounds * TURNS_PER_ROUND; turn++) {
      for (const { instance, times } of entrants) times.push(await take(instance, path, seconds));
    }
    return Object.fromEntries(entrants.map(({ name, times }) => [name, median(times)]));
  };
}
