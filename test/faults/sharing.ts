import { expect } from '@jest/globals';
import type { ItemCache } from '../integration/library/fleet.js';
import { eventually } from '../support/index.js';

interface Instance {
  cache: ItemCache;
  health(): { status: string } | undefined;
}

/** Waits until both are healthy, and items past `lastUsedId` that one loads reach the other through Redis. */
export async function expectSharing(a: Instance, b: Instance, lastUsedId: number): Promise<void> {
  let id = lastUsedId;
  await eventually(
    async () => {
      // Enough of them to fall on every shard.
      const ids = Array.from({ length: 20 }, () => ++id);
      await a.cache.getMany(ids);
      expect((await b.cache.readMany(ids)).map(({ source }) => source)).toEqual(ids.map(() => 'redis'));
      expect([a.health()?.status, b.health()?.status]).toEqual(['up', 'up']);
    },
    { timeoutMs: 30_000, intervalMs: 100 },
  );
}
