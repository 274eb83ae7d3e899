import { Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';

const LOOK_AGAIN_AFTER = 8;

export interface LeaseWaiter {
  giveUpAt: number | undefined;
}

/**
 * One instance of the fleet loads a key, under a lease in Redis, while the others wait for its result.
 * It is only an economy: whenever in doubt, an instance loads.
 */
@Injectable()
export class Lease {
  readonly counts = { waits: 0, takeovers: 0 };
  private nextLook: Promise<void> | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** For a key whose lease another instance holds. False once that one has had its time. */
  isWorthWaiting(waiter: LeaseWaiter): boolean {
    if (waiter.giveUpAt === undefined) {
      this.counts.waits++;
      waiter.giveUpAt = this.clock.elapsed() + (this.settings.redis?.lease ?? 0);
    }
    if (this.clock.elapsed() < waiter.giveUpAt) return true;
    this.counts.takeovers++;
    return false;
  }

  /** Shared, so that all waiters look again in one round trip. */
  pause(): Promise<void> {
    return (this.nextLook ??= sleep(LOOK_AGAIN_AFTER).then(() => (this.nextLook = undefined)));
  }
}
