import { cleanUpLater, fleetOf, type FleetOptions, itemCache } from './fleet.js';
import { withRedis } from './redis.js';

/** Instances `a` and `b` on one Redis, the `prices` that they serve, and a `session` for a writer. */
export async function twoInstances(options: FleetOptions = {}) {
  const preheat = { ...withRedis('1s').preheat, ...options.preheat };
  const fleet = await fleetOf(itemCache(), { ...options, preheat });
  const [a, b] = [await fleet.start(), await fleet.start()];
  const prices = async (id = 1) => [(await a.cache.get(id))?.price, (await b.cache.get(id))?.price];
  const session = async () => {
    const client = await fleet.database.connect();
    cleanUpLater(() => client.end());
    return client;
  };
  return { ...fleet, a, b, prices, session };
}
