import { ReadCounts } from '../cache/read-counts.js';
import type { ReadPath } from '../cache/read-path.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import { FleetWindow } from './fleet-window.js';
import { BURST, type Counts, increase, LocalWindow, type Ranked } from './read-window.js';

/** The long tail of rarely read keys is reported this seldom, unless it is short. */
const TAIL_PERIOD = 2_000;
const SHORT_TAIL = 200;

/** One cache's reads. A hit only raises a counter, and `report` does the rest. */
export class Traffic {
  private readonly reads = new ReadCounts();
  private unreported: Counts = new Map();
  private readonly local: LocalWindow;
  private readonly fleet: FleetWindow;
  private tailDueAt = -Infinity;

  constructor(
    path: ReadPath,
    redis: RedisStore,
    window: number,
    private readonly clock: Clock,
  ) {
    path.observers.reads = this.reads;
    this.local = new LocalWindow(window);
    this.fleet = new FleetWindow(redis, path.name, window);
  }

  async report(isLast = false): Promise<void> {
    const now = this.clock.now();
    const counts = this.takeDue(now, isLast);
    const reachedFleet = await this.fleet.add(counts, now);
    await this.local.add(reachedFleet ? new Map() : counts, now);
  }

  async top(limit: number, threshold = 0): Promise<Ranked> {
    return (await this.fleet.top(limit, threshold)) ?? this.local.top(limit, threshold);
  }

  /** The keys that have had a burst of reads, and now and then all the others too. */
  private takeDue(now: number, isLast: boolean): Counts {
    const { unreported } = this;
    const bursts: Counts = new Map();
    this.reads.drain((id, reads) => {
      const sum = increase(unreported, id, reads);
      if (sum >= BURST) bursts.set(id, sum);
    });
    if (isLast || now >= this.tailDueAt || unreported.size <= SHORT_TAIL) {
      this.tailDueAt = now + TAIL_PERIOD;
      this.unreported = new Map();
      return unreported;
    }
    for (const id of bursts.keys()) unreported.delete(id);
    return bursts;
  }
}
