import { Injectable } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { restamp } from '../../cache/warm.js';
import { Feed } from '../../freshness/feed.js';
import { Settings } from '../../settings.js';
import { RedisStore, Script } from '../../stores/redis.js';
import type { HeldSale } from './held-sale.js';
import { SaleStore } from './sale-store.js';
import type { Sale } from './sale.js';

/** Longer than a step can take, and short enough for another instance to follow one that was killed. */
const TURN = 15_000;
const ROUNDS_PER_RETENTION = 3;

const PROLONG = new Script(`
  if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  return redis.call('PEXPIRE', KEYS[1], ARGV[2])`);

/**
 * Keeps all of a sale in Redis, under stamps recent enough for an instance that has yet to start.
 *
 * A marker in Redis says that this was lately seen to. It is gone when it has expired, when Redis was
 * emptied or replaced, and in a new epoch. Then one instance makes a round of the keys, writing back
 * what is still valid and loading the rest. Each site's Redis has its own marker, and so its own rounds.
 */
@Injectable()
export class SaleRedisSync {
  /** Redis may have missed writes for these, and come back with its marker all the same. */
  private readonly inDoubt = new WeakSet<HeldSale>();

  constructor(
    private readonly redis: RedisStore,
    private readonly store: SaleStore,
    private readonly feed: Feed,
    private readonly settings: Settings,
  ) {}

  /** The run that is about to begin does the work of a first round. */
  async vouchFor(sale: Sale): Promise<void> {
    await this.redis.attempt('background', (client) => client.set(this.markerOf(sale), 1, 'PX', this.period));
  }

  async syncIfDue(held: HeldSale): Promise<void> {
    const { sale, signal } = held;
    if (this.redis.state !== 'up') return void this.inDoubt.add(held);
    const marker = this.markerOf(sale);
    const token = randomUUID();
    const turn = await this.redis.attempt('background', (client) =>
      this.inDoubt.delete(held)
        ? client.set(marker, token, 'PX', TURN)
        : client.set(marker, token, 'PX', TURN, 'NX'),
    );
    if (turn !== 'OK') return;

    const prolong = (life: number) =>
      this.redis.attempt('background', (client) => PROLONG.run<number>(client, [marker], [token, life]));
    for await (const ids of this.store.steps(sale, 0, sale.total)) {
      await held.warm(await restamp(held.path, ids, sale.keepUntil), { share: true });
      // If Redis was emptied again meanwhile, the round has to start over.
      if (signal.aborted || !(await prolong(TURN))) return;
    }
    await prolong(this.period);
  }

  private get period(): number {
    return Math.ceil(this.settings.feed.retention / ROUNDS_PER_RETENTION);
  }

  private markerOf(sale: Sale): string {
    return this.redis.key(`sale:${this.feed.stamp.epoch}:${sale.id}`);
  }
}
