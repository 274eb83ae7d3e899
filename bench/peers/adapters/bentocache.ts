import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { type Adapter, connectRedis, fillGaps } from '../peer-cache.js';

export const open: Adapter = ({ name, source, redisUrl, maxItems, ttlMs, refreshMs, rereadsFromRedis }) => {
  const { hostname: host, port } = new URL(redisUrl);
  const store = bentostore()
    // Not serializing is quicker, but then version 1.6 throws on an entry that came from Redis.
    .useL1Layer(memoryDriver({ maxItems, serialize: rereadsFromRedis }))
    .useL2Layer(redisDriver({ connection: connectRedis(redisUrl) }))
    .useBus(redisBusDriver({ connection: { host, port: Number(port) } }));
  // It refreshes after expiry, during a grace period, where the others do so before.
  const bento = new BentoCache({
    default: 'store',
    stores: { store },
    prefix: name,
    ttl: ttlMs,
    grace: refreshMs ?? false,
  });
  const cache = bento.use('store');

  return {
    get: (key) => cache.getOrSet({ key, factory: () => source.one(key) }),
    getMany: async (keys) => {
      const held = await Promise.all(keys.map((key) => cache.get<string | undefined>({ key })));
      return fillGaps(keys, held, source, (all) => Promise.all(all.map((entry) => cache.set(entry))));
    },
    invalidate: (key) => cache.delete({ key }),
  };
};
