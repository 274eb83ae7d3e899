import { Injectable } from '@nestjs/common';
import { setTimeout as pause } from 'node:timers/promises';
import { Settings } from '../settings.js';
import { perTurn } from '../stores/per-turn.js';
import { Records } from '../stores/records.js';
import type { Priority } from '../stores/priority.js';
import { Clock } from '../time/clock.js';
import type { Urgency } from './single-flight.js';

const LOOK_AGAIN_AFTER = 8;

interface Want<T> {
  readonly key: string;
  readonly adopt: (record: Buffer) => T | undefined;
  rejected?: Buffer;
  adopted?: T;
  /** It has adopted a record, or it is free to load. */
  isSettled: boolean;
}

/**
 * Makes one instance of the fleet load a key while the others wait for its result.
 * It is only an economy: whenever in doubt, the caller is told to load.
 */
@Injectable()
export class Lease {
  readonly counts = { waits: 0, takeovers: 0 };
  private readonly looks = {
    live: perTurn<Want<unknown>>((wants) => this.look(wants, 'live')),
    background: perTurn<Want<unknown>>((wants) => this.look(wants, 'background')),
  };
  /** Shared, so that all waiters look again in one round trip. */
  private nextLook: Promise<void> | undefined;

  constructor(
    private readonly records: Records,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** Resolves to what `adopt` makes of a record in Redis, or to `undefined` when it is the caller's turn to load. */
  adoptOrLead<T>(key: string, flight: Urgency, adopt: Want<T>['adopt']): Promise<T | undefined> {
    const want: Want<T> = { key, adopt, rejected: undefined, adopted: undefined, isSettled: false };
    return this.looks[flight.priority](want).then(() =>
      want.isSettled ? want.adopted : this.wait(want, flight),
    );
  }

  private async wait<T>(want: Want<T>, flight: Urgency): Promise<T | undefined> {
    this.counts.waits++;
    const giveUpAt = this.clock.elapsed() + (this.settings.redis?.lease ?? 0);
    while (this.clock.elapsed() < giveUpAt) {
      await (this.nextLook ??= pause(LOOK_AGAIN_AFTER).then(() => (this.nextLook = undefined)));
      await this.looks[flight.priority](want);
      if (want.isSettled) return want.adopted;
    }
    this.counts.takeovers++;
    return undefined;
  }

  /**
   * A rejected record takes a second round trip to lease, and the rest wait for it,
   * so that keys which arrived together still reach Postgres as one query.
   */
  private async look(wants: readonly Want<unknown>[], priority: Priority, isSecond = false): Promise<void> {
    const claims = await this.records.claim(wants, priority);
    const rejecting: Want<unknown>[] = [];
    wants.forEach((want, index) => {
      const claim = claims[index];
      if (!Buffer.isBuffer(claim)) {
        want.isSettled = claim !== 'taken';
      } else if ((want.adopted = want.adopt(claim)) !== undefined) {
        want.isSettled = true;
      } else {
        want.rejected = claim;
        rejecting.push(want);
      }
    });
    if (rejecting.length > 0 && !isSecond) await this.look(rejecting, priority, true);
  }
}
