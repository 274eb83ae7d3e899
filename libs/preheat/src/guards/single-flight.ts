import { Injectable } from '@nestjs/common';
import type { Priority } from '../stores/priority.js';
import { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';

/** Background work has long deadlines, which a reader who joins it must not inherit. */
const PATIENCE_WITH_BACKGROUND = 250;

/** A flight's priority, which can rise while it runs. */
export interface Urgency {
  readonly priority: Priority;
}

interface Flight<T> {
  /** Raised when a live read joins background work. */
  priority: Priority;
  readonly beganAs: Priority;
  result: Promise<T>;
}

/** At most one fill of a key runs in this process; whoever else wants the key shares it. */
export class Flights<T> {
  private readonly running = new Map<string, Flight<T>>();

  constructor(
    private readonly counts: { joined: number },
    private readonly clock: Clock,
  ) {}

  /** A reader whom background work keeps waiting, or fails, gets the result of `goAlone` instead. */
  join(id: string, priority: Priority, goAlone: () => Promise<T>): Promise<T> | undefined {
    const flight = this.running.get(id);
    if (!flight) return undefined;
    this.counts.joined++;
    if (priority === 'background' || flight.beganAs === 'live') return flight.result;
    flight.priority = 'live';
    const giveUp = () => new Error('Background work is slow.');
    return withDeadline(this.clock, PATIENCE_WITH_BACKGROUND, flight.result, giveUp).catch(goAlone);
  }

  start(id: string, priority: Priority, fill: (flight: Urgency) => Promise<T>): Promise<T> {
    const flight = { priority, beganAs: priority } as Flight<T>;
    this.running.set(id, flight);
    flight.result = fill(flight);
    // Registered first, so the flight is over by the time that any reader hears of its result.
    const land = () => void this.running.delete(id);
    flight.result.then(land, land);
    return flight.result;
  }
}

@Injectable()
export class SingleFlight {
  readonly counts = { joined: 0 };

  constructor(private readonly clock: Clock) {}

  forCache<T>(): Flights<T> {
    return new Flights<T>(this.counts, this.clock);
  }
}
