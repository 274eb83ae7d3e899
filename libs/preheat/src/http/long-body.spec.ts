import { createCipheriv } from 'node:crypto';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from '@jest/globals';
import { streamOf } from './long-body.js';

const SLICE = 64 * 1024;
const LENGTHS = [0, 1, 2, 1_000, SLICE / 2, SLICE - 1, SLICE, SLICE + 1, 2 * SLICE, 2 * SLICE + 7];

/** The same bytes for the same seed. */
const noise = (seed: number, length: number) =>
  createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));

/** Parts that end on and around the slices' edges. Some compress so well that a slice gives no output. */
const partsFor = (seed: number) =>
  [...noise(seed, seed % 12)].map((roll, at) => {
    const length = LENGTHS[roll % LENGTHS.length] as number;
    return roll < 128 ? noise(seed + at, length) : Buffer.alloc(length, roll);
  });

describe.each([false, true])('a long body, with gzip %s,', (needsGzip) => {
  const decode = (bytes: Buffer) => (needsGzip ? gunzipSync(bytes) : bytes);

  it('arrives whole, while other clients read, stall or leave midway', async () => {
    const seeds = Array.from({ length: 60 }, (_, seed) => seed);
    const stalled = streamOf([noise(0, 8 * SLICE)], needsGzip);
    await once(stalled, 'readable');

    const arrivesWhole = async (seed: number) => {
      const parts = partsFor(seed);
      const leaving = streamOf(parts, needsGzip);
      let left = seed % 3;
      leaving.on('data', () => left-- === 0 && leaving.destroy());
      const [received] = await Promise.all([buffer(streamOf(parts, needsGzip)), once(leaving, 'close')]);
      return decode(received).equals(Buffer.concat(parts));
    };
    const outcomes = await Promise.all(seeds.map(arrivesWhole));

    expect(seeds.filter((seed) => !outcomes[seed])).toEqual([]);
    expect(stalled.readableLength).toBeLessThan(2 * SLICE);
    stalled.destroy();
  });

  it('is read no further once its client has left', async () => {
    let furthest = 0;
    const parts = new Proxy(Array<Buffer>(100).fill(Buffer.alloc(SLICE)), {
      get: (all, key) => ((furthest = Number(String(key)) || furthest), Reflect.get(all, key)),
    });
    const stream = streamOf(parts, needsGzip);

    stream.once('data', () => stream.destroy());
    await once(stream, 'close');

    expect(furthest).toBeLessThan(4);
  });
});
