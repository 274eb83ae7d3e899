import { createKeyv as inRedis } from '@keyv/redis';
import { Cache, CacheModule } from '@nestjs/cache-manager';
import { NestFactory } from '@nestjs/core';
import { createKeyv as inMemory } from 'cacheable';
import { type Adapter, fillGaps } from '../peer-cache.js';

export const open: Adapter = async ({ name, source, redisUrl, maxItems, ttlMs, refreshMs }) => {
  // The memory level neither serializes nor clones.
  const stores = [inMemory({ lruSize: maxItems, useClone: false }), inRedis(redisUrl, { namespace: name })];
  const module = CacheModule.register({ stores, ttl: ttlMs, refreshThreshold: refreshMs });
  const cache = (await NestFactory.createApplicationContext(module, { logger: false })).get(Cache);

  return {
    get: (key) => cache.wrap(key, () => source.one(key)),
    getMany: async (keys) => fillGaps(keys, await cache.mget<string>(keys), source, (all) => cache.mset(all)),
    invalidate: (key) => cache.del(key),
  };
};
