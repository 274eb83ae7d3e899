import { setMaxListeners } from 'node:events';
import type { ReadPath } from '../../cache/read-path.js';
import type { Tally } from '../../cache/warm.js';
import type { Feed } from '../../freshness/feed.js';
import type { Clock } from '../../time/clock.js';
import { inTurns } from '../../time/in-turns.js';
import type { Pace, Pacer } from '../pacer.js';
import type { SaleStore } from './sale-store.js';
import type { Sale, SaleHolder } from './sale.js';

interface Parts {
  readonly path: ReadPath;
  readonly pacer: Pacer;
  readonly store: SaleStore;
  readonly feed: Feed;
  readonly clock: Clock;
  /** Those of all sales in this instance, since several may hold one key. */
  readonly heldSales: ReadonlyMap<string, HeldSale>;
  readonly stopping: AbortSignal;
}

type SalePace = Pick<Pace, 'ratePerSecond' | 'share' | 'skipsRedis' | 'onDrained'>;

interface Step {
  readonly size: number;
  readonly warming: Promise<Tally>;
}

/** One sale in one instance's memory: its first keys, as far as they fit. */
export class HeldSale {
  readonly path: ReadPath;
  /** Aborted when the sale is over, or the instance stops. */
  readonly signal: AbortSignal;
  private readonly ended = new AbortController();
  /** Only keys that memory holds, so the cap on memory bounds this too. */
  private readonly ids = new Set<string>();
  /** How many of them had lost their row at the last review. */
  private absent = 0;
  /** How many had changed by then, and are yet to be loaded again. */
  private outdated = 0;
  /** The epoch of the last review. A new one voids every entry. */
  private epoch: number;
  /** How many of the sale's keys, from the first, this instance has been through. */
  private reached = 0;
  private isFull = false;

  constructor(
    /** As last read from Postgres. */
    public sale: Sale,
    private readonly parts: Parts,
  ) {
    this.path = parts.path;
    this.epoch = parts.feed.stamp.epoch;
    this.signal = AbortSignal.any([parts.stopping, this.ended.signal]);
    setMaxListeners(0, this.signal);
  }

  get report(): Omit<SaleHolder, 'instance'> {
    const outdated = this.epoch === this.parts.feed.stamp.epoch ? this.outdated : this.ids.size;
    const isLoading = this.reached < this.sale.total || outdated > 0;
    const state = this.isFull ? 'full' : isLoading ? 'loading' : 'complete';
    return { held: Math.max(this.ids.size - this.absent - outdated, 0), state };
  }

  /** Takes in the keys that the runner has been through. It left them in Redis, so they cost no query. */
  async follow(pace: SalePace = {}): Promise<void> {
    if (this.isFull || this.reached >= this.sale.counted) return;
    for await (const _ of this.walk(this.reached, this.sale.counted, pace)) if (this.isFull) return;
  }

  /**
   * Warms a stretch of the sale's keys, and gives the tally of each step. Where the rate allows, a step begins
   * while the last batches of the one before are still out, so that neither store stands idle in between.
   */
  async *walk(from: number, to: number, pace: SalePace): AsyncGenerator<Tally> {
    let position = from;
    const finish = async ({ size, warming }: Step) => {
      const tally = await warming;
      if (!this.isFull && position <= this.reached) this.reached = Math.max(this.reached, position + size);
      position += size;
      return tally;
    };

    let step: Step | undefined;
    try {
      for await (const ids of this.parts.store.steps(this.sale, from, to)) {
        const before = step;
        const drained = new Promise<void>((onDrained) => {
          step = { size: ids.length, warming: this.warm(ids, { ...pace, onDrained }) };
        });
        if (before) yield await finish(before);
        await drained;
        if (this.signal.aborted) return;
      }
      if (step) yield await finish(step);
    } finally {
      await step?.warming;
    }
  }

  /** Warms keys at the sale's rate, waiting out any outage, and pins those that fit. */
  async warm(ids: readonly string[], pace: SalePace = {}): Promise<Tally> {
    const { path, signal } = this;
    const { ratePerSecond = this.sale.ratePerSecond, onDrained } = pace;
    // The pacer is done as soon as its last batch is, which is early for the next step.
    const duration = (ids.length / ratePerSecond) * 1_000;
    const timeIsUp = duration > 0 ? this.parts.clock.sleep(duration, signal) : Promise.resolve();
    const tally = await this.parts.pacer.run(path, ids, {
      ...pace,
      pinUntil: this.sale.keepUntil,
      waitsWhileOff: true,
      ratePerSecond,
      signal,
      onDrained: () => void timeIsUp.then(onDrained),
      // The feed reports outages; here they only mean waiting.
      onOutage: () => {},
    });
    await inTurns(ids, (id) => (this.ended.signal.aborted ? this.letGo(id) : this.take(id)));
    await timeIsUp;
    return tally;
  }

  /** Counts what is held, and reloads what has changed before a customer has to wait for it. */
  async review(): Promise<void> {
    const { memory } = this.path;
    const changed: string[] = [];
    const gone: string[] = [];
    const now = this.parts.clock.now();
    const { epoch } = this.parts.feed.stamp;
    let absent = 0;
    await inTurns(this.ids, (id) => {
      const entry = memory.get(id);
      if (!entry) return this.lose(id);
      if (entry.isAbsent) absent++;
      if (!this.path.judge.isUsable(entry, now)) (entry.isAbsent ? gone : changed).push(id);
    });
    [this.absent, this.outdated, this.epoch] = [absent, changed.length, epoch];
    // A second's worth at a time, so that the report shows how far it has come.
    while (changed.length > 0 && !this.signal.aborted) {
      const { warmed, missing } = await this.warm(changed.splice(0, this.sale.ratePerSecond));
      this.outdated -= warmed + missing;
      this.absent += missing;
    }
    await this.warm(gone);
  }

  /** Stops the sale's work in this instance, and gives its memory to the other sales. */
  async release(): Promise<void> {
    this.ended.abort();
    await inTurns(this.ids, (id) => this.letGo(id));
    for (const other of this.parts.heldSales.values()) other.isFull = false;
  }

  /** Entries grow as they are read, and can push pinned ones out. Those are taken in again once there is room. */
  private lose(id: string): void {
    this.ids.delete(id);
    this.isFull = true;
    this.reached = 0;
  }

  private take(id: string): void {
    const { memory } = this.path;
    const entry = memory.get(id);
    if (!entry || entry.isAbsent) return;
    // Another sale may have let it go since it was warmed.
    if (entry.pinnedUntil < this.sale.keepUntil) memory.pin(entry, this.sale.keepUntil);
    if (memory.store.isPinned(entry)) return void this.ids.add(id);
    this.isFull = true;
    this.letGo(id);
  }

  /** Leaves the key with the longest pin that another sale has on it. A longer pin than ours is not ours to end. */
  private letGo(id: string): void {
    this.ids.delete(id);
    const entry = this.path.memory.get(id);
    if (!entry || entry.pinnedUntil > this.sale.keepUntil) return;
    let pinUntil = 0;
    for (const { path, ids, sale } of this.parts.heldSales.values()) {
      if (path === this.path && ids.has(id)) pinUntil = Math.max(pinUntil, sale.keepUntil);
    }
    this.path.memory.pin(entry, pinUntil);
  }
}
