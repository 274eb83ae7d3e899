import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import type { Lookup } from '../cache/redis-tier.js';
import type { Feed } from '../freshness/feed.js';
import { tableLabel } from '../freshness/watch.js';

export type Verdict = 'valid' | 'due' | 'changed' | 'expired' | 'unverified' | 'corrupt' | 'none';

/** What one level holds of a key. Never the value, which may be somebody's private data. */
export interface Holding {
  verdict: Verdict;
  reason: string;
  entry?: {
    /** It remembers that the key does not exist. */
    isAbsence: boolean;
    /** Milliseconds since it was loaded. */
    age: number;
    /** Milliseconds until the end of its life; negative once that has passed. */
    lifeLeft: number;
    isPinned: boolean;
  };
}

export interface Explanation {
  cache: string;
  /** In its canonical spelling. */
  key: string;
  tier?: string;
  /** The existence filter knows that there is no such row, so a read costs no query. */
  isFiltered: boolean;
  memory: Holding;
  redis: Holding;
}

export const nothing = (reason: string): Holding => ({ verdict: 'none', reason });

export function describeHolding(path: ReadPath, entry: Lookup | undefined, feed: Feed, now: number): Holding {
  if (entry === 'corrupt')
    return { verdict: 'corrupt', reason: 'Its checksum is wrong. The next read that finds it replaces it.' };
  if (typeof entry !== 'object') return nothing('Not held here.');
  const [verdict, reason] = explainVerdict(path, entry, feed, now);
  return {
    verdict,
    reason,
    entry: {
      isAbsence: entry.isAbsent,
      age: Math.round(now - entry.loadedAt),
      lifeLeft: Math.round(Math.min(entry.renewAt, entry.expiresAt) - now),
      isPinned: entry.pinnedUntil > now,
    },
  };
}

/** The read path's decision, in words. */
function explainVerdict(path: ReadPath, entry: Entry, feed: Feed, now: number): [Verdict, string] {
  const { changes, definition } = path;
  const verdict = path.judge(entry, now);
  if (verdict === 'expired') return ['expired', 'Its life is over, so the next read loads it.'];
  if (entry.stamp.epoch !== feed.stamp.epoch)
    return ['changed', 'It was loaded before Postgres was last restarted or replaced.'];
  if (!changes.areReported)
    return ['unverified', 'A trigger of this cache is missing or disabled, so every read goes to Postgres.'];

  if (verdict === 'changed')
    return [
      'changed',
      describeChange(
        path,
        changes.changedTopics(entry).map(({ name }) => name),
      ),
    ];
  if (definition.policy === 'version')
    return [
      'unverified',
      `Each read first compares its version, ${entry.version}, with the one in Postgres.`,
    ];
  if (definition.policy === 'event' && feed.failure !== undefined)
    return ['unverified', 'The change feed is down, so it can be served only marked stale.'];
  if (verdict === 'due')
    return ['due', 'It is late in its life. The next hit is answered from it, and starts a reload.'];
  return [
    'valid',
    definition.policy === 'ttl'
      ? 'It is within its life, which is all that this cache asks.'
      : 'Nothing that it depends on has changed since it was loaded.',
  ];
}

function describeChange({ definition }: ReadPath, topics: readonly string[]): string {
  if (topics.length === 0) return 'A table or another cache that its load read has changed since.';
  const watches = definition.triggered.filter(({ name }) => topics.includes(name));
  if (watches.length === 0) return 'It was invalidated after it was loaded.';
  if (topics.length > definition.triggered.length)
    return 'It is older than the changes that this instance remembers, so it cannot be trusted.';
  const tables = new Set(watches.map(({ table }) => tableLabel(table)));
  return `What it shows of ${[...tables].join(' and ')} changed after it was loaded.`;
}
