import { BloomFilter } from 'bloomfilter';
import { hasSeen, later, type Sighting, type Stamp } from './stamp.js';

const EXACT_KEYS = 30_000;
/** A bulk change fills all of a table's topics at once, and hits would wait for a whole summary of each. */
const KEYS_PER_STEP = 500;
const KEYS_PER_SUMMARY = 20_000;
const MOST_SUMMARIES = 50;
/** A summary gives a false positive for under 1 key in 2,000. */
const BITS_PER_KEY = 20;
const HASHES = 6;

interface Summary {
  readonly keys: BloomFilter;
  size: number;
  /** The latest sighting of any of those keys. */
  sighting: Sighting;
}

/**
 * When each key of one topic last changed, in bounded memory.
 *
 * The latest keys are known exactly. The million before them are kept in Bloom filters, and whatever is
 * older counts as a change to every key. Each step may cost a load, and never a stale read.
 */
export class Sightings {
  normalize: ((key: string) => string) | undefined;
  /** Changes that are known to exist, and have yet to be recorded. */
  unread: Sighting | undefined;
  private readonly byKey = new Map<string, Sighting>();
  private summaries: Summary[] = [];
  private ofEveryKey: Sighting | undefined;
  private ofAnyKey: Sighting | undefined;

  record(keys: readonly string[] | null, sighting: Sighting): void {
    const latest = later(this.ofAnyKey, sighting);
    if (keys === null) {
      this.clear();
      this.ofEveryKey = latest;
    }
    this.ofAnyKey = latest;
    for (const given of keys ?? []) {
      const key = this.normalize?.(given) ?? given;
      const previous = this.byKey.get(key);
      if (previous === sighting) continue;
      // Deleting first keeps the map in order of last change.
      if (previous) this.byKey.delete(key);
      this.byKey.set(key, later(previous, sighting));
      if (this.byKey.size > EXACT_KEYS) this.summarizeOldest();
    }
  }

  /** Whether `key`, or with `null` any key, changed after the stamp. */
  since(stamp: Stamp, given: string | null): boolean {
    if (!hasSeen(stamp, this.unread)) return true;
    if (hasSeen(stamp, this.ofAnyKey)) return false;
    if (given === null || !hasSeen(stamp, this.ofEveryKey)) return true;
    const key = this.normalize?.(given) ?? given;
    return (
      !hasSeen(stamp, this.byKey.get(key)) ||
      this.summaries.some(({ keys, sighting }) => !hasSeen(stamp, sighting) && keys.test(key))
    );
  }

  clear(): void {
    this.byKey.clear();
    this.summaries = [];
    this.ofEveryKey = this.ofAnyKey = undefined;
  }

  private summarizeOldest(): void {
    for (const [key, sighting] of this.byKey) {
      const summary = this.summaryWithRoom(sighting);
      summary.keys.add(key);
      summary.size++;
      summary.sighting = later(summary.sighting, sighting);
      this.byKey.delete(key);
      if (this.byKey.size <= EXACT_KEYS - KEYS_PER_STEP) return;
    }
  }

  private summaryWithRoom(sighting: Sighting): Summary {
    const newest = this.summaries.at(-1);
    if (newest && newest.size < KEYS_PER_SUMMARY) return newest;
    const summary = { keys: new BloomFilter(KEYS_PER_SUMMARY * BITS_PER_KEY, HASHES), size: 0, sighting };
    this.summaries.push(summary);
    const forgotten = this.summaries.length > MOST_SUMMARIES ? this.summaries.shift() : undefined;
    if (forgotten) this.ofEveryKey = later(this.ofEveryKey, forgotten.sighting);
    return summary;
  }
}
