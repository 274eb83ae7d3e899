import type { Dependency } from '../freshness/dependency.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Topic } from '../freshness/topic.js';
import type { Entry, Link } from './entry.js';

/** A topic whose keys follow from an entry's own. */
export interface KeyedTopic {
  readonly topic: Topic;
  readonly keyOf: (id: string) => string;
}

type Kind = 'changed' | 'gone';

/** Tells whether anything that one cache's entries were built from has changed, by what the feed has brought. */
export class Changes {
  readonly topics: readonly Topic[];
  /** What this instance's own loads have turned out to read. */
  private readonly tablesRead = new Set<string>();

  constructor(
    private readonly feed: Feed,
    private readonly keyed: readonly KeyedTopic[],
    private readonly joined: readonly Topic[],
    /** Those of every cache, by namespace, for entries whose loader read another cache. */
    private readonly ofCaches: ReadonlyMap<string, Changes>,
  ) {
    this.topics = [...keyed.map(({ topic }) => topic), ...joined];
  }

  /** False while a trigger is missing, when the silence of the feed proves nothing. */
  get areReported(): boolean {
    return this.topics.every(isReported);
  }

  /** Whether the entry is what a load would have given at the feed's last poll. */
  isUnchanged(entry: Entry): boolean {
    if (entry.stamp === this.feed.stamp) return true;
    if (this.isAffected('changed', entry) || !this.areReported) return false;
    entry.stamp = this.raise(entry.stamp);
    return true;
  }

  /** As `isUnchanged`, for a record with no dependencies, whose new stamp it gives. Any change to a joined table counts. */
  stampIfUnchanged(id: string, stamp: Stamp): Stamp | undefined {
    if (stamp.epoch !== this.feed.stamp.epoch || !this.areReported) return undefined;
    return this.someTopic('changed', stamp, { id, links: NO_LINKS }) ? undefined : this.raise(stamp);
  }

  /** Whether something that the entry shows is known to be deleted or hidden, or might be. */
  isGone(entry: Entry): boolean {
    return this.isAffected('gone', entry);
  }

  /** All that a key's entry depends on. Without an entry, the key is known to have no row. */
  dependenciesOf(id: string, entry: Entry | undefined): Dependency[] {
    return [
      ...this.declared(id, entry?.links ?? []),
      ...(entry?.dependencies ?? []),
      ...(entry?.cacheReads ?? []).flatMap(
        ([namespace, key, links]) =>
          this.ofCaches.get(namespace)?.declared(key, links) ?? { topic: namespace },
      ),
    ];
  }

  private declared(id: string | null, links: readonly Link[]): Dependency[] {
    return [
      ...this.keyed.map(({ topic, keyOf }) => ({
        topic: topic.name,
        values: id === null ? undefined : [keyOf(id)],
      })),
      ...this.joined.map(({ name }, at) => ({ topic: name, values: links[at] ?? undefined })),
    ];
  }

  noteOwnLoad(entry: Entry): void {
    if (entry.hasDependencies) for (const { topic } of entry.dependencies) this.tablesRead.add(topic);
  }

  /**
   * Two deployments can run the same code on different schemas, chosen by a setting that only their ORM sees.
   * So where a table has a namesake, an entry from Redis counts only once a load here has read that very table.
   */
  mayBeOfAnotherSchema(entry: Entry): boolean {
    const { namesakes } = this.feed;
    if (!entry.hasDependencies) return false;
    return entry.dependencies.some(
      ({ topic, values }) => (values?.length === 0 || namesakes.has(topic)) && !this.tablesRead.has(topic),
    );
  }

  /** Those of the cache's own topics in which something that the entry shows has changed. */
  changedTopics(entry: Entry): Topic[] {
    const changed: Topic[] = [];
    this.someTopic('changed', entry.stamp, entry, (topic) => {
      changed.push(topic);
      return false;
    });
    return changed;
  }

  /** What is unchanged might as well have been loaded now, and saying so makes the next check a comparison. */
  private raise(stamp: Stamp): Stamp {
    return stamp.position <= this.feed.stamp.position ? this.feed.stamp : stamp;
  }

  private isAffected(kind: Kind, entry: Entry): boolean {
    const { stamp } = entry;
    if (stamp.epoch !== this.feed.stamp.epoch || this.someTopic(kind, stamp, entry)) return true;
    return entry.hasDependencies && this.someDependency(kind, entry);
  }

  private someDependency(kind: Kind, { stamp, dependencies, cacheReads }: Entry): boolean {
    const { feed, ofCaches } = this;
    return (
      dependencies.some(
        (one) =>
          one.values?.length !== 0 &&
          (kind === 'gone' ? feed.goneSince(stamp, one) : feed.changedSince(stamp, one)),
      ) ||
      cacheReads.some(([namespace, id, links]) => {
        const other = ofCaches.get(namespace);
        return !other?.areReported || other.someTopic(kind, stamp, { id, links });
      })
    );
  }

  /** Whether `counts` says yes to one of the topics that have news of the row since `stamp`. */
  private someTopic(
    kind: Kind,
    stamp: Stamp,
    row: { readonly id: string | null; readonly links: readonly Link[] },
    counts: (topic: Topic) => boolean = always,
  ): boolean {
    // Keys and links are costly to read, and most tables have not changed at all.
    for (const { topic, keyOf } of this.keyed) {
      const news = topic[kind];
      if (!news.since(stamp, null)) continue;
      if ((row.id === null || news.since(stamp, keyOf(row.id))) && counts(topic)) return true;
    }
    for (let index = 0; index < this.joined.length; index++) {
      const topic = this.joined[index] as Topic;
      const news = topic[kind];
      if (news.since(stamp, null) && concerns(news, stamp, row.links[index]) && counts(topic)) return true;
    }
    return false;
  }
}

const NO_LINKS: readonly Link[] = [];
const always = () => true;
const isReported = (topic: Topic) => topic.isReported;
const concerns = (news: Topic[Kind], stamp: Stamp, link: Link | undefined) =>
  link?.some((key) => news.since(stamp, key)) ?? true;
