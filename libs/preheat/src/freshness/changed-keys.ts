import { BloomFilter } from 'bloomfilter';
import { hasSeen, later, type Sighting, type Stamp } from './stamp.js';

const EXACT_KEYS = 30_000;
/** A key's slot in the map, its string's header and its share of a sighting, as measured on the heap. */
const BYTES_PER_KEY = 150;
/** A bulk change fills all of a table's topics at once, and hits would wait for a whole summary of each. */
const KEYS_PER_STEP = 500;
const KEYS_PER_SUMMARY = 20_000;
const MOST_SUMMARIES = 50;
/** A summary gives a false positive for under 1 key in 2,000. */
const BITS_PER_KEY = 20;
const HASHES = 6;
const BYTES_PER_SUMMARY = (KEYS_PER_SUMMARY * BITS_PER_KEY) / 8;

interface Summary {
  readonly keys: BloomFilter;
  size: number;
  /** The latest sighting of any of those keys. */
  sighting: Sighting;
}

/** V8 keeps a longer part of a string as a view of the whole, which here is a line of the log. */
const copyOf = (key: string) => (key.length > 12 ? ` ${key}`.slice(1) : key);
const bytesOf = (key: string) => BYTES_PER_KEY + key.length * 2;

/**
 * When each key last changed.
 *
 * The latest keys are known exactly. Up to a million before them are kept in Bloom filters, and whatever is
 * older is forgotten. Each step may cost a load, and never a stale read.
 */
export class ChangedKeys {
  /** The latest sighting of a key that is no longer known. It must count as a change to every key. */
  forgotten: Sighting | undefined;
  /** In order of last change. */
  private readonly exact = new Map<string, Sighting>();
  private exactBytes = 0;
  private readonly summaries: Summary[] = [];

  get bytes(): number {
    return this.exactBytes + this.summaries.length * BYTES_PER_SUMMARY;
  }

  add(key: string, sighting: Sighting): void {
    const previous = this.exact.get(key);
    if (previous === sighting) return;
    if (previous) this.exact.delete(key);
    else this.exactBytes += bytesOf(key);
    this.exact.set(copyOf(key), later(previous, sighting));
    if (this.exact.size > EXACT_KEYS) this.summarizeOldest();
  }

  changedSince(stamp: Stamp, key: string): boolean {
    return (
      !hasSeen(stamp, this.exact.get(key)) ||
      this.summaries.some(({ keys, sighting }) => !hasSeen(stamp, sighting) && keys.test(key))
    );
  }

  /** A third stays exact, since a summary cannot tell when one of its keys changed. */
  shrink(): void {
    if (this.exactBytes > Math.max(BYTES_PER_SUMMARY * 2, this.bytes / 3)) this.summarizeOldest();
    else if (this.summaries.length > 0) this.forget(this.summaries.shift()?.sighting);
    else this.takeOldest(Infinity, this.exact.size / 2, (_, sighting) => this.forget(sighting));
  }

  forgetUpTo(position: number): void {
    while (this.summaries[0] && this.summaries[0].sighting.position <= position)
      this.forget(this.summaries.shift()?.sighting);
    this.takeOldest(position, Infinity, (_, sighting) => this.forget(sighting));
  }

  private forget(sighting: Sighting | undefined): void {
    if (sighting) this.forgotten = later(this.forgotten, sighting);
  }

  private summarizeOldest(): void {
    this.takeOldest(Infinity, KEYS_PER_STEP, (key, sighting) => {
      const summary = this.summaryWithRoom(sighting);
      summary.keys.add(key);
      summary.size++;
      summary.sighting = later(summary.sighting, sighting);
    });
  }

  private takeOldest(upTo: number, most: number, take: (key: string, sighting: Sighting) => void): void {
    let taken = 0;
    for (const [key, sighting] of this.exact) {
      if (taken >= most || sighting.position > upTo) break;
      take(key, sighting);
      this.exact.delete(key);
      this.exactBytes -= bytesOf(key);
      taken++;
    }
  }

  private summaryWithRoom(sighting: Sighting): Summary {
    const newest = this.summaries.at(-1);
    if (newest && newest.size < KEYS_PER_SUMMARY) return newest;
    const summary = { keys: new BloomFilter(KEYS_PER_SUMMARY * BITS_PER_KEY, HASHES), size: 0, sighting };
    this.summaries.push(summary);
    if (this.summaries.length > MOST_SUMMARIES) this.forget(this.summaries.shift()?.sighting);
    return summary;
  }
}
