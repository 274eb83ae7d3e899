import type { Feed } from './feed.js';
import type { Stamp } from './stamp.js';
import type { Topic } from './topic.js';

/** The rows of one joined table that an entry was built from. `null` is any row. */
export type Link = readonly string[] | null;

export interface Stamped {
  readonly id: string;
  /** One for each of the cache's joins. */
  readonly links: readonly Link[];
  stamp: Stamp;
}

/** A topic whose keys follow from an entry's own. */
export interface KeyedTopic {
  readonly topic: Topic;
  readonly keyOf: (id: string) => string;
}

/** Judges one cache's entries, from memory or from Redis, by what the feed has brought. */
export class Verdicts {
  constructor(
    private readonly feed: Feed,
    private readonly keyed: readonly KeyedTopic[],
    private readonly joined: readonly Topic[],
  ) {}

  /** False while a trigger is missing, when the silence of the feed proves nothing. */
  get canVouch(): boolean {
    return (
      this.keyed.every(({ topic }) => topic.isReported) && this.joined.every((topic) => topic.isReported)
    );
  }

  /** Whether the entry is what a load would have given at the feed's last poll. */
  isUnchanged(entry: Stamped): boolean {
    const latest = this.feed.stamp;
    if (entry.stamp === latest) return true;
    if (this.saw('changed', entry) || !this.canVouch) return false;
    // It might as well have been loaded now, and saying so makes the next verdict a comparison.
    if (entry.stamp.position <= latest.position) entry.stamp = latest;
    return true;
  }

  /** Whether something that the entry shows is known to be deleted or hidden, or might be. */
  isGone(entry: Stamped): boolean {
    return this.saw('gone', entry);
  }

  /** The names of the topics that speak against the entry. */
  objections(entry: Stamped): string[] {
    return this.topicsAgainst('changed', entry).map(({ name }) => name);
  }

  private saw(what: 'changed' | 'gone', entry: Stamped): boolean {
    return entry.stamp.epoch !== this.feed.stamp.epoch || this.topicsAgainst(what, entry).length > 0;
  }

  private topicsAgainst(what: 'changed' | 'gone', entry: Stamped): Topic[] {
    const { id, stamp } = entry;
    const against: Topic[] = [];
    for (const { topic, keyOf } of this.keyed) {
      if (topic[what].since(stamp, keyOf(id))) against.push(topic);
    }
    this.joined.forEach((topic, index) => {
      const sightings = topic[what];
      // Links are costly to read, and a joined table seldom changes at all.
      if (!sightings.since(stamp, null)) return;
      if (entry.links[index]?.some((key) => sightings.since(stamp, key)) ?? true) against.push(topic);
    });
    return against;
  }
}
