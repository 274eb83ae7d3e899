import { Breaker } from '../stores/breaker.js';
import type { Gate } from '../stores/load.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';

/** With no traffic to close it, an open breaker is reported for this long. */
const FAILURE_REMEMBERED = 10_000;

/** What one cache loads from: its tables, or an outside API. When it is slow or down, only that cache suffers. */
export class LoadSource {
  readonly breaker: Breaker;
  /** The places that it holds in the bulkhead. */
  places = 0;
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

  failed(): void {
    this.failedAt = this.clock.elapsed();
    this.breaker.failed();
  }
}
