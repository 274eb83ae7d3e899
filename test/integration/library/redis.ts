import { afterAll, beforeAll } from '@jest/globals';
import { type RedisServer, startRedis } from '../../support/index.js';

/** One server for each test file that imports this. */
export let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

/** Options for a fleet that shares it, and never gives up on it because the machine is busy. */
export const withRedis = (lease = '20s') => ({
  preheat: { redis: { url: redis.url, timeout: '5s', lease } },
});
