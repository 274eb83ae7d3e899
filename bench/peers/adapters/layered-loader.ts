import { createNotificationPair, Loader, RedisCache } from 'layered-loader';
import { ABSENT, type Adapter, connectRedis, idOf } from '../peer-cache.js';

export const open: Adapter = async ({ name, source, redisUrl, maxItems, ttlMs, refreshMs }) => {
  const lifetime = { ttlInMsecs: ttlMs, ttlLeftBeforeRefreshInMsecs: refreshMs };
  const { publisher, consumer } = createNotificationPair<string>({
    channel: name,
    publisherRedis: connectRedis(redisUrl),
    consumerRedis: connectRedis(redisUrl),
  });
  const loader = new Loader<string>({
    inMemoryCache: { cacheType: 'lru-map', maxItems, ...lifetime },
    asyncCache: new RedisCache<string>(connectRedis(redisUrl), { prefix: name, json: false, ...lifetime }),
    dataSourceGetOneFn: (key) => source.one(key),
    dataSourceGetManyFn: async (keys) => [...(await source.many(keys)).values()],
    cacheKeyFromValueResolver: idOf,
    notificationPublisher: publisher,
    notificationConsumer: consumer,
    logger: { error: () => {} },
  });
  await loader.init();

  return {
    // Its manual's "synchronous short-circuit".
    get: (key) => loader.getInMemoryOnly(key) ?? loader.getAsyncOnly(key).then((value) => value ?? ABSENT),
    getMany: async (keys) => (await loader.getMany(keys)).filter(Boolean),
    invalidate: (key) => loader.invalidateCacheFor(key),
  };
};
