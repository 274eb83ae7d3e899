import { Clock } from '../time/clock.js';
import { type Duration, toMilliseconds } from '../time/duration.js';

/** Time stands still until a test moves it. */
export class ManualClock extends Clock {
  private time = 0;
  private readonly timers = new Set<{ readonly dueAt: number; readonly callback: () => void }>();

  constructor(start = new Date()) {
    super();
    this.offset = start.getTime();
  }

  elapsed(): number {
    return this.time;
  }

  after(delay: number, callback: () => void): () => void {
    const timer = { dueAt: this.time + delay, callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  override align(): void {}

  /** Jumps ahead, as for a process that was paused, and then fires the timers that have come due. */
  advance(duration: Duration): void {
    this.time += toMilliseconds(duration);
    const due = [...this.timers].filter(({ dueAt }) => dueAt <= this.time).sort((a, b) => a.dueAt - b.dueAt);
    for (const timer of due) if (this.timers.delete(timer)) timer.callback();
  }
}
