import type { Dependency } from '../freshness/dependency.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Topic } from '../freshness/topic.js';
import type { Clock } from '../time/clock.js';
import type { Entry } from './entry.js';

/** An entry that is `due` is still served, and a hit on it starts a reload. */
export type Verdict = 'fresh' | 'due' | 'expired' | 'changed';

export const isServable = (verdict: Verdict) => verdict === 'fresh' || verdict === 'due';

/** The feed's stamp and Postgres's time, taken together. */
export interface Moment {
  readonly stamp: Stamp;
  readonly time: number;
}

/** What a cache's declaration says of all its entries. */
export interface Declared {
  /** Those of its invalidations, its watches and its joins. */
  readonly topics: readonly Topic[];
  /** What follows from the key alone, and so need not be stored. */
  dependenciesOf(id: string): Dependency[];
}

/** Says whether one cache's entries may be served, from memory or from Redis, for readers and for jobs. */
export class Judge {
  /** What this instance's own loads have turned out to read. */
  private readonly topicsRead = new Set<string>();

  constructor(
    private readonly declared: Declared,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** False while a trigger is missing, when the silence of the feed proves nothing. */
  get areChangesReported(): boolean {
    return this.declared.topics.every(isReported);
  }

  now(): Moment {
    return { stamp: this.feed.stamp, time: this.clock.now() };
  }

  /** As of the feed's last poll. */
  verdict(entry: Entry, now = this.clock.now()): Verdict {
    return verdictOf(entry, this.isUnchanged(entry), now, this.clock.margin);
  }

  isUsable(entry: Entry, now?: number): boolean {
    return isServable(this.verdict(entry, now));
  }

  /** An entry that saw all that the caller must see will do, even if its row has changed again since. */
  forFill(entry: Entry, { stamp, time }: Moment): Verdict {
    const hasSeenAll = entry.stamp.epoch === stamp.epoch && entry.stamp.position >= stamp.position;
    return verdictOf(entry, hasSeenAll || this.isUnchanged(entry), time, this.clock.margin);
  }

  /** Without an entry, the key is known to have no row. */
  dependenciesOf(id: string, entry: Entry | undefined): Dependency[] {
    const dependencies = this.declared.dependenciesOf(id);
    if (entry) for (const one of entry.dependencies) dependencies.push(one);
    return dependencies;
  }

  /** Whether the entry is what a load would have given at the feed's last poll. */
  isUnchanged(entry: Entry): boolean {
    const { feed } = this;
    const { stamp } = entry;
    if (stamp === feed.stamp) return true;
    for (const one of this.dependenciesOf(entry.id, entry))
      if (hasRows(one) && feed.changedSince(stamp, one)) return false;
    // It might as well have been loaded now, and saying so makes the next check a comparison.
    if (stamp.position <= feed.stamp.position) entry.stamp = feed.stamp;
    return true;
  }

  /** Whether something that the entry shows is known to be deleted or hidden, or might be. */
  isGone(entry: Entry): boolean {
    return this.dependenciesOf(entry.id, entry).some(
      (one) => hasRows(one) && this.feed.goneSince(entry.stamp, one),
    );
  }

  noteOwnLoad(dependencies: readonly Dependency[]): void {
    for (const { topic } of dependencies) this.topicsRead.add(topic);
  }

  /**
   * Two deployments can run the same code on different schemas, chosen by a setting that only their ORM sees.
   * So where a table may have a namesake, an entry from Redis counts only once a load here has read that very table.
   */
  mayBeOfAnotherSchema({ dependencies }: Entry): boolean {
    return dependencies.some(
      (one) => (!hasRows(one) || this.feed.namesakes.has(one.topic)) && !this.topicsRead.has(one.topic),
    );
  }
}

/** The one rule. `now` is Postgres's time, give or take `margin`. A loader's expiry gets no benefit of that doubt. */
function verdictOf(entry: Entry, isUnchanged: boolean, now: number, margin: number): Verdict {
  if (entry.hasNoDeadlineBy(now + margin)) return isUnchanged ? 'fresh' : 'changed';
  if (now >= entry.endsAt || now + margin >= entry.lastExpiresAt) return 'expired';
  if (!isUnchanged) return 'changed';
  return now >= entry.dueAt ? 'due' : 'fresh';
}

const isReported = (topic: Topic) => topic.isReported;
/** A ttl cache names the tables that it read, and depends on none of their rows. */
const hasRows = ({ values }: Dependency) => values?.length !== 0;
