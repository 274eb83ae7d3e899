import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Lane } from '../guards/batcher.js';
import type { Clock } from '../time/clock.js';
import type { Changes } from './changes.js';
import type { Entry } from './entry.js';
import { isServable, judge } from './judge.js';
import type { KeepOptions } from './memory-tier.js';
import type { Failure } from './source-loader.js';

/** What a caller asks of its entries, beyond being fresh. */
export interface Need extends KeepOptions {
  readonly lane: Lane;
  /** For a nested read: how many loads wait for it, each for the next. */
  readonly depth?: number;
  readonly loadedAfter?: number;
  /** The version that each key must have. */
  readonly versions?: ReadonlyMap<string, unknown>;
  /** Nothing that is held can be vouched for, so only a load that begins after the call will do. */
  readonly mustLoad?: boolean;
  /** For a caller that has waited already: how many loads of the cache had begun when it arrived. */
  readonly loadsBefore?: number;
  /** What is loaded is only looked at, so that a check leaves the cache as it found it. */
  readonly isProbe?: boolean;
  /** No other instance does this work, so a look in Redis and a lease would cost more than they save. */
  readonly isUncontested?: boolean;
  /** Records that Redis is known to have, and that will not do. */
  readonly rejected?: ReadonlyMap<string, Entry>;
  /** May answer for a key that memory cannot, which then costs no I/O. */
  readonly shortCut?: (id: string) => Outcome | undefined;
}

export interface Found {
  readonly source: 'memory' | 'redis' | 'database' | 'stale' | 'filtered';
  /** `undefined` for a key that is known, without a load, to have no row. */
  readonly entry: Entry | undefined;
}

export type Outcome = Found | Failure;

/** One caller's results, which arrive in any order. A promise for each key would be most of what a key costs. */
export class Results<T> {
  readonly values: T[];
  private missing: number;
  private resolve: ((values: T[]) => void) | undefined = undefined;

  constructor(count: number) {
    // oxlint-disable-next-line unicorn/no-new-array -- to set the length afterwards is a call into the runtime
    this.values = new Array<T>(count);
    this.missing = count;
  }

  has(index: number): boolean {
    return this.values[index] !== undefined;
  }

  /** The first result for an index stands. */
  set(index: number, value: T): void {
    if (this.has(index)) return;
    this.values[index] = value;
    if (--this.missing === 0) this.resolve?.(this.values);
  }

  all(): Promise<T[]> {
    if (this.missing === 0) return Promise.resolve(this.values);
    return new Promise((resolve) => (this.resolve = resolve));
  }
}

/** One call of the fill. */
export class Request extends Results<Outcome> {
  /** The last write to Redis of what was loaded for it. */
  written: Promise<unknown> | undefined = undefined;
  /** The feed's stamp and the time when it arrived. */
  private readonly stamp: Stamp;
  private readonly now: number;

  constructor(
    readonly ids: readonly string[],
    readonly need: Need,
    /** How many loads of the cache had begun by then. */
    readonly loadsBefore: number,
    private readonly parts: { readonly feed: Feed; readonly changes: Changes; readonly clock: Clock },
  ) {
    super(ids.length);
    this.stamp = parts.feed.stamp;
    this.now = parts.clock.now();
  }

  /** Its pin keeps an entry from ageing, and it asks for no later load or version. */
  get ignoresAge(): boolean {
    const { pinUntil = 0, loadedAfter, versions } = this.need;
    return pinUntil > this.now && loadedAfter === undefined && versions === undefined;
  }

  /** For an entry from Redis, which this gives the caller's pin. */
  adopts(entry: Entry): boolean {
    entry.pin(this.need.pinUntil ?? 0);
    return !this.parts.changes.mayBeOfAnotherSchema(entry) && this.accepts(entry);
  }

  /** An entry that saw all that the caller must see will do, even if its row has changed again since. */
  accepts(entry: Entry): boolean {
    const { need, stamp, now } = this;
    if (need.mustLoad || !entry.isKept) return false;
    if (need.loadedAfter !== undefined && entry.loadedAt <= need.loadedAfter) return false;
    if (need.versions && entry.version !== need.versions.get(entry.id)) return false;
    const { changes, clock } = this.parts;
    const hasSeenAll = entry.stamp.epoch === stamp.epoch && entry.stamp.position >= stamp.position;
    return isServable(judge(entry, hasSeenAll || changes.isUnchanged(entry), now, clock.margin));
  }
}
