// The least that any cache must do: fetch our products' records into a Map, with nothing checked. Prints the rate.
import { Redis } from 'ioredis';
import { chunks, inParallel } from '../harness/collections.js';
import { secondsOf } from '../harness/sampling.js';

const redis = new Redis(process.argv[2] as string);
const keys = await redis.keys('*{product:*}');
const held = new Map<string, Buffer | null>();
const seconds = await secondsOf(() =>
  inParallel(chunks(keys, 500), 4, async (some) => {
    (await redis.mgetBuffer(some)).forEach((record, at) => held.set(some[at] as string, record));
  }),
);
console.log(held.size / seconds);
await redis.quit();
