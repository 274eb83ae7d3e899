import { subscribe } from 'node:diagnostics_channel';
import { input, type Obstacle } from '../dependencies/obstacles.js';
import { AwaitTrace } from '../postgres/awaits.js';

const SHARED_RESULT = input(
  'it waited for data that was fetched outside the call, as by a shared DataLoader, a query cache or another driver. ' +
    'Query the pool directly, or make the DataLoader inside the method.',
);
const NETWORK = input("it calls another service, whose changes no trigger sees. Give it policy: 'ttl'.");
const PENDING = Promise.resolve(() => {});
const MOST_OBJECTS = 200;

/** What a method settled once it had run SQL. Even `undefined` may then be an answer: no such row. */
const mayHoldRows = new WeakSet<Promise<unknown>>();
const calledOut = new WeakSet<AwaitTrace>();

for (const channel of ['undici:request:create', 'http.client.request.start', 'net.client.socket']) {
  subscribe(channel, () => AwaitTrace.current && calledOut.add(AwaitTrace.current));
}

/**
 * Notices data that reaches a method with no SQL of its own. A DataLoader, Prisma's merging of
 * `findUnique` calls and a memoized query all have one mark: the method waits for a promise that
 * somebody else settles.
 */
export class HiddenReads {
  hasRunSql = false;
  private readonly ownPromises = new Set<Promise<unknown>>();
  private readonly trace: AwaitTrace = new AwaitTrace((promise) => {
    this.ownPromises.add(promise);
    // One that is settled as it is made, by `Promise.resolve()`, has waited for no query.
    if (this.hasRunSql && promise !== this.trace.newest) mayHoldRows.add(promise);
  });

  watch<T>(method: () => Promise<T>): Promise<T> {
    return this.trace.run(method);
  }

  /** For when we make the method fail. A promise that it does not wait for would otherwise end the process. */
  ignoreRejections(): void {
    void Promise.allSettled(Array.from(this.trace.created));
  }

  async obstacles(): Promise<Obstacle[]> {
    const { trace } = this;
    if (calledOut.has(trace)) return [NETWORK];
    for (const promise of trace.awaited) {
      if (this.ownPromises.has(promise)) continue;
      const value = await Promise.race([promise, PENDING]).catch(() => null);
      // A bare signal from before the call, such as `await this.ready`, carries no data.
      const isSignal = value === undefined && !trace.created.has(promise) && !mayHoldRows.has(promise);
      if (!isSignal && !holdsFunction(value)) return [SHARED_RESULT];
    }
    return [];
  }
}

/** Rows hold no functions, while a client or a module that was loaded lazily does. */
function holdsFunction(value: unknown): boolean {
  const queue = new Set([value]);
  for (const part of queue) {
    if (typeof part === 'function') return true;
    // pg's result holds its parsers beside its rows, and a Decimal its constructor.
    if (typeof part !== 'object' || part === null || Array.isArray(part) || 'rows' in part) continue;
    if (queue.size > MOST_OBJECTS || ArrayBuffer.isView(part)) continue;
    for (const [name, field] of Object.entries(part)) if (name !== 'constructor') queue.add(field);
  }
  return false;
}
