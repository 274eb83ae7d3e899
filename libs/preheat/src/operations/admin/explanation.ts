import { invalidationTopic } from '../../cache/cache.js';
import type { Entry } from '../../cache/entry.js';
import type { ReadPath } from '../../cache/read-path.js';
import type { Lookup } from '../../cache/redis-tier.js';
import { NO_ROW } from '../../dependencies/dependencies.js';
import type { Feed } from '../../freshness/feed.js';
import { tableLabel } from '../../freshness/watch.js';
import { firstFew } from '../first-few.js';

const CACHE = invalidationTopic('');

export type Verdict = 'valid' | 'due' | 'changed' | 'expired' | 'unverified' | 'corrupt' | 'none';

/** What memory, or Redis, holds of a key. Never the value, which may be somebody's private data. */
export interface TierExplanation {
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
    /** The rows and tables whose changes void it, in words. */
    dependsOn: string[];
  };
}

export interface Explanation {
  /** The name of the instance that answers, whose memory this is. */
  instance: string;
  cache: string;
  /** In its canonical form: `007` is `7`. */
  key: string;
  tier?: string;
  /** The cache is switched off, so every read goes to its loader, whatever is held. */
  isOff: boolean;
  /** The existence filter knows that there is no such row, so a read costs no query. */
  isFiltered: boolean;
  memory: TierExplanation;
  redis: TierExplanation;
}

export const nothing = (reason: string): TierExplanation => ({ verdict: 'none', reason });

export function explainTier(
  path: ReadPath,
  entry: Lookup | undefined,
  feed: Feed,
  now: number,
  /** The rows that a statement depends on are named by its parameters, which only who gave them may see. */
  hidesValues: boolean,
): TierExplanation {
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
      isPinned: Math.max(entry.pinnedUntil, entry.sharedPin) > now,
      dependsOn: dependenciesOf(path, entry, hidesValues),
    },
  };
}

/** The read path's decision, in words. */
function explainVerdict(path: ReadPath, entry: Entry, feed: Feed, now: number): [Verdict, string] {
  const { judge, definition } = path;
  const verdict = judge.verdict(entry, now);
  if (verdict === 'expired') return ['expired', 'Its life is over, so the next read loads it.'];
  if (entry.stamp.epoch !== feed.stamp.epoch)
    return ['changed', 'It was loaded before Postgres was last restarted or replaced.'];
  if (!judge.areChangesReported)
    return ['unverified', 'A trigger of this cache is missing or disabled, so every read goes to Postgres.'];

  if (verdict === 'changed') return ['changed', describeChange(path, entry, feed)];
  if (definition.policy === 'version')
    return [
      'unverified',
      `Each read first compares its version, ${entry.version}, with the one in Postgres.`,
    ];
  if (definition.policy === 'event' && feed.failure !== undefined)
    return ['unverified', 'The change feed is down, so it can be served only marked stale.'];
  if (entry.isAbsent) return ['valid', 'It remembers that there is no such row, or that the row is hidden.'];
  if (verdict === 'due')
    return ['due', 'It is late in its life. The next hit is answered from it, and starts a reload.'];
  return [
    'valid',
    definition.policy === 'ttl'
      ? 'It is within its life, which is all that this cache asks.'
      : 'Nothing that it depends on has changed since it was loaded.',
  ];
}

function describeChange({ name, definition, judge }: ReadPath, entry: Entry, feed: Feed): string {
  const changed = judge.dependenciesOf(entry.id, entry).filter((one) => feed.changedSince(entry.stamp, one));
  const topics = new Set(changed.map(({ topic }) => topic));
  const watches = definition.triggered.filter((watch) => topics.has(watch.name));
  if (topics.has(invalidationTopic(name))) {
    return watches.length > 0 && watches.length === definition.triggered.length
      ? 'It is older than the changes that this instance remembers, so it cannot be trusted.'
      : 'It was invalidated after it was loaded.';
  }
  if (watches.length === 0) return 'A table or another cache that its load read has changed since.';
  const tables = new Set(watches.map(({ table }) => tableLabel(table)));
  return `What it shows of ${[...tables].join(' and ')} changed after it was loaded.`;
}

function dependenciesOf({ definition }: ReadPath, entry: Entry, hidesValues: boolean): string[] {
  const isWatched = definition.policy === 'event';
  const all = [
    ...(isWatched ? definition.watches : []).map(({ table }) => `${tableLabel(table)}: the rows of this key`),
    ...(isWatched ? definition.joins : []).flatMap(({ name, table, by }) => {
      const rows = entry.dependencies.find(({ topic }) => topic === name) ?? { values: [] };
      return rows.values?.length === 0 ? [] : describeRows(tableLabel(table), by.join(', '), rows.values);
    }),
    ...entry.dependencies.flatMap(({ topic, column, values }) => {
      values = values?.filter((value) => value !== NO_ROW);
      if (hidesValues && values?.length)
        values = [values.length === 1 ? 'one value' : `any of ${values.length} values`];
      if (topic.startsWith(CACHE))
        return `cache ${topic.slice(CACHE.length)}: ${values?.join(', ') ?? 'any key'}`;
      const isTable = topic.startsWith('"') && values?.length !== 0;
      return isTable ? describeRows(topic.replaceAll('"', ''), column, values) : [];
    }),
  ];
  return [...new Set(all)];
}

function describeRows(
  table: string,
  column: string | undefined,
  values: readonly string[] | undefined,
): string {
  if (column === undefined || values === undefined) return `${table}: any row`;
  return `${table}: where ${column} is ${firstFew(values)}`;
}
