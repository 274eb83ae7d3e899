import type { Stamp } from '../freshness/stamp.js';
import type { Switch } from '../freshness/switches.js';
import type { Basis } from './basis.js';
import { type Encoded, Format } from './codec.js';
import { Entry, type EntryConfig, encodeNotes } from './entry.js';
import type { Judge } from './judge.js';
import { type EncodedValue, encodeRecord } from './record.js';

/** The time at which a value ends, and the value that follows it, if the loader knows one. */
export interface Expiry {
  readonly time: number;
  readonly next: unknown;
}

/** One key's value, and all else that its load found. */
export interface Loaded {
  readonly value: unknown;
  /** `feed.stamp` and `clock.nowAtTheEarliest()`, both from before the load. */
  readonly stamp: Stamp;
  readonly loadedAt: number;
  readonly version?: string;
  readonly expiries?: readonly Expiry[];
  /** It could be wrong for another instance's callers. */
  readonly isPrivate?: boolean;
  /** Much of what nobody has asked for is never read, so its ETag is left to the first read. */
  readonly defersEtag?: boolean;
  /** The value is not encoded, but held in memory as it is, where it takes this many bytes. */
  readonly live?: { readonly bytes: number };
}

const LIVE: Encoded = { format: Format.rich, text: '', isPrivate: true };

/** Makes the entry for every load, whoever ran it. This is the one place that decides where it is kept. */
export class EntryMaker {
  constructor(
    private readonly config: EntryConfig,
    private readonly isShared: boolean,
    private readonly cacheSwitch: Switch,
    private readonly judge: Judge,
  ) {}

  /** Throws if the codec cannot encode the value. */
  make(id: string, loaded: Loaded, basis: Basis): Entry {
    const { value, stamp, loadedAt, version, live, defersEtag = false } = loaded;
    const isUncacheable = 'uncacheable' in basis;
    const dependencies = isUncacheable ? [] : basis.dependencies;
    const values = this.encode(loaded, (isUncacheable ? undefined : basis.expiresAt) ?? Infinity);
    const renewAt = this.config.lifetime.renewAt(loadedAt, values[0]?.format === Format.absent);
    const notes = encodeNotes(dependencies, version);
    const entry = new Entry(
      id,
      stamp,
      encodeRecord({ loadedAt, renewAt, notes, values, defersEtag }),
      this.config,
    );
    if (live) entry.setDecoded(value, live.bytes);

    if (isUncacheable || this.cacheSwitch.isOff) entry.keptIn = 'nowhere';
    else if (!this.isShared || loaded.isPrivate || values.some(isPrivate)) entry.keptIn = 'memory';
    this.judge.noteOwnLoad(dependencies);
    return entry;
  }

  /** The value, and those that follow its expiry before `end`. */
  private encode({ value, expiries = [], live }: Loaded, end: number): (Encoded & EncodedValue)[] {
    const values: (Encoded & EncodedValue)[] = [];
    const inOrder = expiries.length > 1 ? expiries.toSorted((a, b) => a.time - b.time) : expiries;
    for (let at = 0; ; at++) {
      const expiry = inOrder[at];
      const expiresAt = Math.min(expiry?.time ?? Infinity, end);
      const { format, text, isPrivate } = live ? LIVE : this.config.codec.encode(value);
      values.push({ format, text, isPrivate, expiresAt });
      value = expiry?.next;
      if (value === undefined || expiresAt === end) return values;
    }
  }
}

const isPrivate = (value: Encoded) => value.isPrivate === true;
