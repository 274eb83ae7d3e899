import { expect } from '@jest/globals';
import { type SaleJob, type SaleRequest, SaleWarmup } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { fleetOf, type FleetOptions, itemCache } from './fleet.js';

/** A fleet in real time, whose instances can start and watch sales of the item cache. */
export async function saleFleet(options: FleetOptions = {}, type = itemCache()) {
  const fleet = await fleetOf(type, { realTime: true, items: 100, ...options });

  const join = async (...given: Parameters<typeof fleet.start>) => {
    const instance = await fleet.start(...given);
    const sales = instance.app.get(SaleWarmup);
    const { memory } = instance.path;
    return {
      ...instance,
      sales,
      sell: (request: Omit<SaleRequest, 'cache'>) => sales.start({ cache: 'item', ...request }),
      /** Waits until the job matches. */
      sees: ({ id }: SaleJob, expected: Record<string, unknown>) =>
        eventually(async () => {
          const job = await sales.find(id);
          expect(job).toMatchObject(expected);
          return job!;
        }),
      loaded: () => instance.cache.loads.flat(),
      pinned: () =>
        [...memory.values()]
          .filter((entry) => memory.store.isPinned(entry))
          .map(({ id }) => Number(id))
          .sort((a, b) => a - b),
    };
  };
  return { ...fleet, join };
}

export const inMilliseconds = (delay: number) => new Date(Date.now() + delay);
