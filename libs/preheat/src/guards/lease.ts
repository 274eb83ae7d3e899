import { Injectable } from '@nestjs/common';
import { setTimeout as pause } from 'node:timers/promises';
import { Settings } from '../settings.js';
import { perTurn, Records } from '../stores/records.js';
import type { Priority } from '../stores/redis.js';
import { Clock } from '../time/clock.js';

const LOOK_AGAIN_AFTER = 8;

interface Want<T> {
  readonly key: string;
  readonly adopt: (record: Buffer) => T | undefined;
  rejected?: Buffer;
  adopted?: T;
}

/**
 * Makes one instance of the fleet load a key while the others wait for its result.
 * It is only an economy: whenever in doubt, the caller is told to load.
 */
@Injectable()
export class Lease {
  readonly counts = { waits: 0, takeovers: 0 };
  private readonly looks = {
    live: perTurn((wants: readonly Want<unknown>[]) => this.look(wants, 'live')),
    background: perTurn((wants: readonly Want<unknown>[]) => this.look(wants, 'background')),
  };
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
    adopt: Want<T>['adopt'],
  ): Promise<T | undefined> {
    const want: Want<T> = { key, adopt, rejected: undefined, adopted: undefined };
    if (await this.looks[flight.priority].load(want)) return want.adopted;

    this.counts.waits++;
    const giveUpAt = this.clock.elapsed() + (this.settings.redis?.lease ?? 0);
    while (this.clock.elapsed() < giveUpAt) {
      await (this.nextLook ??= pause(LOOK_AGAIN_AFTER).then(() => (this.nextLook = undefined)));
      if (await this.looks[flight.priority].load(want)) return want.adopted;
    }
    this.counts.takeovers++;
    return undefined;
  }

  /**
   * Whether each want is settled. A rejected record takes a second round trip to lease, and the
   * rest wait for it, so that keys which arrived together still reach Postgres as one query.
   */
  private async look(
    wants: readonly Want<unknown>[],
    priority: Priority,
    isSecond = false,
  ): Promise<boolean[]> {
    const claims = await this.records.claim(wants, priority);
    const rejecting: Want<unknown>[] = [];
    const settled = wants.map((want, index) => {
      const claim = claims[index];
      if (!Buffer.isBuffer(claim)) return claim !== 'taken';
      want.adopted = want.adopt(claim);
      if (want.adopted !== undefined) return true;
      want.rejected = claim;
      rejecting.push(want);
      return undefined;
    });
    const again = rejecting.length > 0 && !isSecond ? await this.look(rejecting, priority, true) : [];
    return settled.map((isSettled) => isSettled ?? again.shift() ?? false);
  }
}
