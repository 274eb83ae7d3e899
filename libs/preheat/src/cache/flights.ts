import type { Job, Lane } from '../guards/batcher.js';
import type { LeaseWaiter } from '../guards/lease.js';
import type { SingleFlight } from '../guards/single-flight.js';
import type { Entry } from './entry.js';
import type { Need, Request } from './request.js';

const URGENCY: Record<Lane, number> = { background: 0, live: 1, nested: 2 };

interface Waiter {
  readonly request: Request;
  readonly index: number;
}

/** One key on its way from Redis or the loader, for the caller who began it and any who join. The first decides what is adopted. */
export class Flight implements Waiter, Job, LeaseWaiter {
  /** Those who joined it. */
  others: Waiter[] | undefined = undefined;
  /** It waits for a batch of the loader's, or is in one. */
  isQueued = false;
  isTaken = false;
  /** Which of the cache's loads it is in, counted from 1. */
  load = 0;
  /** The record in Redis that would not do. */
  rejected: Entry | undefined;
  hasLease = false;
  /** Redis was taken to lack it, and nobody to be waiting for it there. */
  isUnlooked = false;
  /** The deepest nesting among its callers. */
  depth: number;
  giveUpAt: number | undefined = undefined;

  constructor(
    readonly id: string,
    readonly request: Request,
    readonly index: number,
    /** Rises when a more urgent caller joins. */
    public lane: Lane,
    /** It loads rather than wait for another instance. */
    public isImpatient: boolean,
  ) {
    this.rejected = request.need.rejected?.get(id);
    this.depth = request.need.depth ?? 0;
  }
}

/** The keys of one cache that are on their way, and the rule for who may wait for one. */
export class Flights {
  private byId = new Map<string, Flight>();

  constructor(private readonly singleFlight: SingleFlight) {}

  /** `isAlone`: the caller has waited for another's flight in vain, and now wants a load. */
  start(request: Request, index: number, isAlone: boolean): Flight {
    const { need, ids } = request;
    const flight = new Flight(ids[index] as string, request, index, need.lane, isImpatient(need, isAlone));
    this.byId.set(flight.id, flight);
    return flight;
  }

  /** Gives the flight that the caller has joined, if one will do. One that must move to a quicker lane goes into `toLoad`. */
  join(request: Request, index: number, isAlone: boolean, toLoad: Flight[]): Flight | undefined {
    const flight = this.byId.get(request.ids[index] as string);
    if (!flight) return undefined;
    const { need } = request;
    const { lane, mustLoad = isAlone, loadsBefore = Infinity, depth = 0 } = need;
    const beganWhileItWaited = !isAlone && flight.load > loadsBefore;
    if (isImpatient(need, isAlone) && flight.isTaken && !beganWhileItWaited) return undefined;
    if (mustLoad && !flight.isQueued) return undefined;

    this.singleFlight.counts.joined++;
    (flight.others ??= []).push({ request, index });
    flight.isImpatient ||= isImpatient(need, isAlone);
    flight.depth = Math.max(flight.depth, depth);
    if (URGENCY[lane] <= URGENCY[flight.lane]) return flight;
    flight.lane = lane;
    if (flight.isQueued && !flight.isTaken) toLoad.push(flight);
    return flight;
  }

  /** In V8, a long-lived Map keeps its deleted values alive until the next full collection. A new Map lets them go. */
  end(flight: Flight): void {
    if (this.byId.get(flight.id) !== flight) return;
    if (this.byId.size > 1) this.byId.delete(flight.id);
    else this.byId = new Map();
  }
}

/**
 * A nested read must not wait for a load that has begun, which could be the one that it is a part of.
 * Nor does a read by version, which would cost it another round trip if the version has moved on.
 */
function isImpatient({ mustLoad, lane, versions }: Need, isAlone: boolean): boolean {
  return (mustLoad ?? isAlone) || lane === 'nested' || versions !== undefined;
}
