import type { Basis } from '../cache/basis.js';
import type { Clock } from '../time/clock.js';
import { within } from '../time/deadline.js';
import type { Rows } from './rows.js';

/** The least time that a read waits for another's load. Past it, that connection may be stuck, and this one is not. */
const PATIENCE = 1_000;

export interface Landing {
  readonly rows: Rows;
  readonly basis: Basis | Promise<Basis>;
  /** The feed's mark for when the rows came. */
  readonly mark: number;
}

/** A load that one caller runs as its own work, and that others may wait for. */
export class CallerFlight<T = Landing> {
  private landed: Promise<T | undefined> | undefined = undefined;
  private resolve: ((landing: T | undefined) => void) | undefined = undefined;

  constructor(
    readonly id: string,
    /** Reads with a lower number were issued before it was sent, so its rows are as good as their own. */
    readonly number: number,
    private readonly flights: Map<string, CallerFlight<T>>,
  ) {
    flights.set(id, this);
  }

  /** Gives nothing if it fails, or takes far longer than `usualTime`. */
  wait(clock: Clock, usualTime: number): Promise<T | undefined> {
    this.landed ??= within(
      clock,
      PATIENCE + 2 * usualTime,
      new Promise<T | undefined>((resolve) => (this.resolve = resolve)),
    );
    return this.landed;
  }

  end(landing?: T): void {
    if (this.flights.get(this.id) === this) this.flights.delete(this.id);
    this.resolve?.(landing);
  }
}
