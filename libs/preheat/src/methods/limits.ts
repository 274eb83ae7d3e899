import type { Definition } from '../cache/definition.js';
import { UnavailableError } from '../errors.js';
import type { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';

/** The `timeout` and `concurrency` of a method that was given either. */
export class Limits {
  private running = 0;
  private readonly waiting = new Set<() => void>();

  constructor(
    private readonly definition: Definition,
    private readonly clock: Clock,
  ) {}

  async run<T>(call: () => Promise<T>): Promise<T> {
    if (this.running < (this.definition.concurrency ?? Infinity)) this.running++;
    else await this.waitForTurn();
    try {
      return await this.inTime(call(), 'gave no answer');
    } finally {
      const [next] = this.waiting;
      if (next) next();
      else this.running--;
    }
  }

  private async waitForTurn(): Promise<void> {
    const { name, guards } = this.definition;
    if (this.waiting.size >= (guards.queue ?? Infinity))
      throw new UnavailableError(`Too many calls wait for "${name}".`);
    let take = () => {};
    const turn = new Promise<void>((resolve) => (take = () => (this.waiting.delete(take), resolve())));
    this.waiting.add(take);
    try {
      await this.inTime(turn, 'had no room for this call');
    } catch (error) {
      // Otherwise it was given its turn at the last moment.
      if (this.waiting.delete(take)) throw error;
    }
  }

  private inTime<T>(work: Promise<T>, fault: string): Promise<T> {
    const { name, timeout } = this.definition;
    if (timeout === undefined) return work;
    return withDeadline(
      this.clock,
      timeout,
      work,
      () => new UnavailableError(`"${name}" ${fault} within ${timeout} ms.`),
    );
  }
}
