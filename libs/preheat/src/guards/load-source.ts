import { Breaker } from '../stores/breaker.js';
import type { Gate } from '../postgres/load.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';

/** With no traffic to close it, an open breaker is reported for this long. */
const FAILURE_REMEMBERED = 10_000;

/** What one cache loads from: its tables, or an outside API. When it is slow or down, only that cache suffers. */
export class LoadSource {
  readonly breaker: Breaker;
  /** The places that it holds in the bulkhead. */
  places = 0;
  /** One of its loads has had to wait for a cache, which may be this one, or may read this one. */
  waitsForCaches = false;
  private failedAt = -Infinity;

  constructor(
    readonly name: string,
    /** How long a live load may take, in milliseconds. */
    readonly timeout: number,
    readonly gates: Readonly<Record<Priority, Gate>>,
    private readonly clock: Clock,
  ) {
    this.breaker = new Breaker(clock, 5, 250);
  }

  get isFailing(): boolean {
    return this.breaker.isOpen && this.clock.elapsed() - this.failedAt < FAILURE_REMEMBERED;
  }

  /** The breaker's trial could never succeed if a load that it waits for were refused. */
  admit(isNested: boolean): boolean {
    return (isNested && this.waitsForCaches && this.breaker.isOnTrial) || this.breaker.admit();
  }

  failed(): void {
    this.failedAt = this.clock.elapsed();
    this.breaker.failed();
  }
}
