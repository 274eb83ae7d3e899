import type { Entry } from './entry.js';

/** An entry that is `due` is still served, and a hit on it starts a reload. */
export type Verdict = 'fresh' | 'due' | 'expired' | 'changed';

/**
 * The one rule for every entry, from memory or from Redis, for readers and for jobs.
 * `now` is Postgres's time, give or take `margin`. A loader's expiry gets no benefit of that doubt.
 */
export function judge(entry: Entry, isUnchanged: boolean, now: number, margin: number): Verdict {
  if (isCalm(entry, now + margin)) return isUnchanged ? 'fresh' : 'changed';
  if (now >= entry.endsAt) return 'expired';
  if (now + margin >= entry.expiresAt && now + margin >= entry.lastExpiresAt) return 'expired';
  if (!isUnchanged) return 'changed';
  return now >= entry.dueAt ? 'due' : 'fresh';
}

export const isCalm = (entry: Pick<Entry, 'calmUntil'>, now: number) => now < entry.calmUntil * 1_000;

export const isServable = (verdict: Verdict) => verdict === 'fresh' || verdict === 'due';
