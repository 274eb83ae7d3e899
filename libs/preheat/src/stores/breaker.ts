import type { Clock } from '../time/clock.js';

/** Stops calling a store that keeps failing, and lets one trial through after each pause. */
export class Breaker {
  isOnTrial = false;
  private failures = 0;
  private retryAt = 0;

  constructor(
    private readonly clock: Clock,
    private readonly threshold: number,
    private readonly pause: number,
  ) {}

  get isOpen(): boolean {
    return this.failures >= this.threshold;
  }

  get refuses(): boolean {
    return this.isOpen && (this.isOnTrial || this.clock.elapsed() < this.retryAt);
  }

  /** A call that is admitted must end in `succeeded`, `failed` or `abstained`. */
  admit(): boolean {
    if (this.refuses) return false;
    this.isOnTrial = this.isOpen;
    return true;
  }

  succeeded(): void {
    this.failures = 0;
    this.isOnTrial = false;
  }

  /** The call said nothing about the store. */
  abstained(): void {
    this.isOnTrial = false;
  }

  failed(): void {
    this.failures++;
    this.isOnTrial = false;
    this.retryAt = this.clock.elapsed() + this.pause;
  }
}
