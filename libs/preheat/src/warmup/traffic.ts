import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import { FleetWindow } from './fleet-window.js';
import { BURST, type Counts, increase, LocalWindow, type Ranked } from './read-window.js';

/** The long tail of rarely read keys is reported this seldom, unless it is short. */
const TAIL_PERIOD = 2_000;
const SHORT_TAIL = 200;

/** One cache's reads. A hit only raises a counter on its entry; `collect` does the rest. */
export class Traffic {
  private readonly touched: Entry[] = [];
  private readonly unreported: Counts = new Map();
  private readonly local: LocalWindow;
  private readonly fleet: FleetWindow;
  private tailDueAt = -Infinity;

  constructor(
    path: ReadPath,
    redis: RedisStore,
    window: number,
    private readonly clock: Clock,
  ) {
    path.observers.touched = this.touched;
    this.local = new LocalWindow(window);
    this.fleet = new FleetWindow(redis, path.name, window);
  }

  /** Takes the counts off the entries, which lets go of those that memory has evicted. */
  private collect(): void {
    for (const entry of this.touched) {
      increase(this.unreported, entry.id, entry.reads);
      entry.reads = 0;
    }
    this.touched.length = 0;
  }

  async report(isLast = false): Promise<void> {
    this.collect();
    const now = this.clock.now();
    const withTail = isLast || now >= this.tailDueAt || this.unreported.size <= SHORT_TAIL;
    if (withTail) this.tailDueAt = now + TAIL_PERIOD;
    const counts: Counts = new Map();
    for (const [id, reads] of this.unreported) {
      if (!withTail && reads < BURST) continue;
      counts.set(id, reads);
      this.unreported.delete(id);
    }
    const reachedFleet = await this.fleet.add(counts, now);
    await this.local.add(reachedFleet ? new Map() : counts, now);
  }

  async top(limit: number, threshold = 0): Promise<Ranked> {
    return (await this.fleet.top(limit, threshold)) ?? this.local.top(limit, threshold);
  }
}
