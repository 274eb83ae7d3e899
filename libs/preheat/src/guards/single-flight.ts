import { Injectable } from '@nestjs/common';
import type { Job, LoadPriority } from './batcher.js';

const URGENCY: Record<LoadPriority, number> = { background: 0, live: 1, nested: 2 };

/** What decides whether a caller may share another's flight. */
export interface FlightOptions {
  readonly priority: LoadPriority;
  /** For a nested read: how many loads wait for it, each for the next. */
  readonly depth?: number;
  /** Nothing that is held can be vouched for, so only a load that begins after the call will do. */
  readonly mustLoad?: boolean;
  /** It waits neither for a load that has begun nor for another instance's lease. */
  readonly skipsWaits?: boolean;
  /** For a caller that has waited already: how many loads had begun when it arrived. Any later one will do. */
  readonly loadsBefore?: number;
}

/** One key on its way from Redis or the loader, for the caller who began it and any who join. */
export class Flight<Caller> implements Job {
  /** Those who joined it. */
  others: Caller[] | undefined = undefined;
  /** It waits for a batch of the loader's, or is in one. */
  isQueued = false;
  isTaken = false;
  /** Which of the cache's loads it is in, counted from 1. */
  load = 0;
  /** These three rise to those of the most urgent caller. */
  priority: LoadPriority;
  depth: number;
  skipsLeaseWait: boolean;
  /** A record that will not do, should Redis offer it. */
  rejected: Buffer | undefined = undefined;
  hasLease = false;
  giveUpAt: number | undefined = undefined;

  constructor(
    readonly id: string,
    readonly caller: Caller,
    options: FlightOptions,
  ) {
    this.priority = options.priority;
    this.depth = options.depth ?? 0;
    this.skipsLeaseWait = skipsWaits(options);
  }
}

/** The keys of one cache that are on their way. */
export class Flights<Caller> {
  private byId = new Map<string, Flight<Caller>>();

  constructor(
    private readonly counts: { joined: number },
    /** Told of a flight that waits for a batch, and must now leave with a more urgent one. */
    private readonly onHurried: (flight: Flight<Caller>) => void,
  ) {}

  start(id: string, caller: Caller, options: FlightOptions): Flight<Caller> {
    const flight = new Flight(id, caller, options);
    this.byId.set(id, flight);
    return flight;
  }

  /** Gives the flight that the caller has joined, if there is one that will do. */
  join(id: string, caller: Caller, options: FlightOptions): Flight<Caller> | undefined {
    const flight = this.byId.get(id);
    if (!flight || (options.mustLoad && !flight.isQueued)) return undefined;
    const beganWhileItWaited = flight.load > (options.loadsBefore ?? Infinity);
    if (flight.isTaken && skipsWaits(options) && !beganWhileItWaited) return undefined;

    this.counts.joined++;
    (flight.others ??= []).push(caller);
    flight.skipsLeaseWait ||= skipsWaits(options);
    flight.depth = Math.max(flight.depth, options.depth ?? 0);
    if (URGENCY[options.priority] > URGENCY[flight.priority]) {
      flight.priority = options.priority;
      if (flight.isQueued && !flight.isTaken) this.onHurried(flight);
    }
    return flight;
  }

  /** In V8, a long-lived Map keeps its deleted values alive until the next full collection. A new Map lets them go. */
  end(flight: Flight<Caller>): void {
    if (this.byId.get(flight.id) !== flight) return;
    if (this.byId.size > 1) this.byId.delete(flight.id);
    else this.byId = new Map();
  }
}

/** A nested read must not wait for a load that has begun, which could be the one that it is a part of. */
const skipsWaits = (options: FlightOptions) =>
  options.skipsWaits === true || options.mustLoad === true || options.priority === 'nested';

/** At most one fill of a key runs in this process, and whoever else wants the key shares it. */
@Injectable()
export class SingleFlight {
  /** How many reads joined a fill that was under way. */
  readonly counts = { joined: 0 };

  /** @internal One for each cache. */
  flights<Caller>(onHurried: (flight: Flight<Caller>) => void): Flights<Caller> {
    return new Flights(this.counts, onHurried);
  }
}
