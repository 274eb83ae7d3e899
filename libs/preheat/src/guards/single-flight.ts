import { Injectable } from '@nestjs/common';
import type { Priority } from '../stores/redis.js';

export interface Flight<T> {
  /** Raised when a live read joins background work. */
  priority: Priority;
  result: Promise<T>;
}

/** At most one fill of a key runs in this process; whoever else wants the key shares it. */
export class Flights<T> {
  private readonly running = new Map<string, Flight<T>>();

  constructor(private readonly counts: { joined: number }) {}

  join(id: string, priority: Priority): Promise<T> | undefined {
    const flight = this.running.get(id);
    if (!flight) return undefined;
    this.counts.joined++;
    if (priority === 'live') flight.priority = priority;
    return flight.result;
  }

  start(
    id: string,
    priority: Priority,
    fill: (flight: { readonly priority: Priority }) => Promise<T>,
  ): Promise<T> {
    const flight = { priority } as Flight<T>;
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

  forCache<T>(): Flights<T> {
    return new Flights<T>(this.counts);
  }
}
