import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { Feed } from './feed.js';

/** For code that has just committed, and must not answer before its write can be read back. */
@Injectable()
export class Freshness {
  constructor(
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** Resolves once this instance serves everything committed before the call. */
  catchUp(): Promise<void> {
    return this.feed.catchUp();
  }

  /** Resolves once every instance does, which takes `maxStaleness`. */
  async settle(): Promise<void> {
    const settledAt = this.clock.elapsed() + this.settings.maxStaleness;
    // Timers can fire a little early.
    while (this.clock.elapsed() < settledAt) await this.clock.sleep(settledAt - this.clock.elapsed());
  }
}
