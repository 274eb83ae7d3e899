import { performance } from 'node:perf_hooks';

/** NTP changes the rate of a clock by no more than this. */
const MAX_DRIFT = 0.0005;

/** All times are in milliseconds. */
export abstract class Clock {
  /** What to add to `elapsed()` to get Postgres's time of day. */
  offset = 0;
  /** How far `now()` may be from Postgres's own clock, either way. */
  margin = 0;
  /** The range that `offset` must lie in, given every time that Postgres has reported. */
  private bounds = { low: -Infinity, high: Infinity, at: 0 };

  /** Time since an arbitrary start. It never goes back, and it counts time spent suspended. */
  abstract elapsed(): number;

  /** Like `elapsed`, but quicker, and up to a millisecond ahead. */
  elapsedAtMost(): number {
    return this.elapsed();
  }

  /** Calls back once, unless the returned function is called first. */
  abstract after(delay: number, callback: () => void): () => void;

  /** Like `after`, but a pause of the process uses up only a part of the delay, however long it lasts. */
  afterAwake(delay: number, callback: () => void): () => void {
    return this.after(delay, callback);
  }

  /** Postgres's time of day, on which the fleet agrees whatever each machine's clock says. */
  now(): number {
    return this.elapsed() + this.offset;
  }

  /** Like `now`, but never ahead of Postgres. An entry that is dated in the future would outlive its ttl. */
  nowAtTheEarliest(): number {
    return this.now();
  }

  /** How long it is until Postgres's clock has surely reached `time`. */
  timeUntilSurely(time: number): number {
    return time + this.margin - this.nowAtTheEarliest();
  }

  /** Postgres read `databaseTime` at some moment since `askedAt`: move just far enough to agree. */
  align(databaseTime: number, askedAt: number): void {
    const at = this.elapsed();
    const told = { low: databaseTime - at, high: databaseTime - askedAt, at };
    const drift = (at - this.bounds.at) * MAX_DRIFT;
    const low = Math.max(this.bounds.low - drift, told.low);
    const high = Math.min(this.bounds.high + drift, told.high);
    // Bounds that cross mean that one of the two clocks was set.
    const bounds = (this.bounds = low <= high ? { low, high, at } : told);
    this.offset = Math.min(Math.max(this.offset, bounds.low), bounds.high);
    this.margin = Math.max(this.offset - bounds.low, bounds.high - this.offset);
  }

  /** Ends early, without an error, when the signal is aborted. */
  sleep(delay: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = () => {
        cancel();
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const cancel = this.after(delay, wake);
      signal?.addEventListener('abort', wake);
    });
  }
}

/** Rounding and scheduling move the two clocks apart by less than this. */
const NOISE = 5;
const SLICES_OF_A_WAIT = 4;

export class SystemClock extends Clock {
  private wallLead = Date.now() - performance.now();
  private suspended = 0;
  /** How far the wall clock has jumped ahead since Postgres last told the time. That time may not really have passed. */
  private doubt = { size: 0, since: 0 };
  private lastWall = 0;
  private lastElapsed = 0;
  override offset = this.wallLead;

  // The monotonic clock stops while a VM is suspended, and the wall clock can be set back,
  // so time has passed when either says that it has.
  elapsed(): number {
    this.lastWall = Date.now();
    const monotonic = performance.now();
    const jump = this.lastWall - monotonic - this.wallLead;
    if (jump > NOISE || jump < -NOISE) {
      this.wallLead += jump;
      this.suspended += Math.max(jump, 0);
      this.doubt = { size: this.doubt.size + Math.max(jump, 0), since: monotonic + this.suspended };
    }
    return (this.lastElapsed = monotonic + this.suspended);
  }

  /** While `Date.now()` has not ticked, under a millisecond has passed, so the second clock need not be read. */
  override elapsedAtMost(): number {
    return Date.now() === this.lastWall ? this.lastElapsed + 1 : this.elapsed();
  }

  override nowAtTheEarliest(): number {
    return this.now() - this.doubt.size;
  }

  override align(databaseTime: number, askedAt: number): void {
    super.align(databaseTime, askedAt);
    if (askedAt >= this.doubt.since) this.doubt.size = 0;
  }

  after(delay: number, callback: () => void): () => void {
    const timer = setTimeout(callback, delay);
    return () => clearTimeout(timer);
  }

  /** Waits in slices. A late interval fires only once, so a pause of any length costs one slice. */
  override afterAwake(delay: number, callback: () => void): () => void {
    let slicesLeft = SLICES_OF_A_WAIT;
    const timer = setInterval(() => {
      if (--slicesLeft > 0) return;
      clearInterval(timer);
      callback();
    }, delay / SLICES_OF_A_WAIT);
    return () => clearInterval(timer);
  }
}
