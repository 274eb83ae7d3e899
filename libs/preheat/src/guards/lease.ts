import { Injectable } from '@nestjs/common';
import { setTimeout as pause } from 'node:timers/promises';
import { Settings } from '../settings.js';
import { Records } from '../stores/records.js';
import type { Priority } from '../stores/redis.js';
import { Clock } from '../time/clock.js';

const LOOK_AGAIN_AFTER = 8;

/**
 * Makes one instance of the fleet load a key while the others wait for its result.
 * It is only an economy: whenever in doubt, the caller is told to load.
 */
@Injectable()
export class Lease {
  readonly counts = { waits: 0, takeovers: 0 };
  /** Shared, so that all waiters look again in one round trip. */
  private nextLook: Promise<void> | undefined;

  constructor(
    private readonly records: Records,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** Resolves to what `adopt` makes of a record in Redis, or to `undefined` when it is the caller's turn to load. */
  async adoptOrLead<T>(
    key: string,
    flight: { readonly priority: Priority },
    adopt: (record: Buffer) => T | undefined,
  ): Promise<T | undefined> {
    const giveUpAt = this.clock.elapsed() + (this.settings.redis?.lease ?? 0);
    let rejected: Buffer | undefined;
    let hasWaited = false;
    do {
      const claim = await this.records.claim(key, flight.priority, rejected);
      if (claim === undefined || claim === 'leased') return undefined;
      if (claim === 'taken') {
        if (!hasWaited) this.counts.waits++;
        hasWaited = true;
        await (this.nextLook ??= pause(LOOK_AGAIN_AFTER).then(() => (this.nextLook = undefined)));
      } else {
        const adopted = adopt(claim);
        if (adopted !== undefined) return adopted;
        rejected = claim;
      }
    } while (this.clock.elapsed() < giveUpAt);
    this.counts.takeovers++;
    return undefined;
  }
}
