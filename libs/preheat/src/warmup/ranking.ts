import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Bulkhead } from '../guards/bulkhead.js';
import { Deployment } from '../postgres/deployment.js';
import { ownQuery } from '../postgres/own-types.js';
import { withoutSpans } from '../postgres/without-spans.js';
import { RedisStore } from '../stores/redis.js';
import { Clock } from '../time/clock.js';
import { inTurns } from '../time/in-turns.js';
import { parseIdList } from './id-list.js';
import type { Ranked } from './read-window.js';
import { Traffic } from './traffic.js';

export const SAVE_PERIOD = 60_000;
/** `hotKeys` may be a heavy query, and what it says changes slowly. */
const FALLBACK_LIFE = 300_000;
const LARGEST_WORKING_SET = 100_000;
const NO_TRAFFIC: Ranked = { ids: [], reads: [], total: 0 };

interface Fallback {
  readonly saved: Ranked;
  readonly hotKeys: readonly string[];
}

/** Which keys matter most: by recent traffic, then by the ranking last saved, then by `hotKeys`. */
@Injectable()
export class Ranking {
  private readonly traffic = new Map<ReadPath, Traffic>();
  private readonly fallbacks = new Map<
    ReadPath,
    { depth: number; until: number; fallback: Promise<Fallback> }
  >();

  constructor(
    private readonly redis: RedisStore,
    private readonly bulkhead: Bulkhead,
    private readonly log: ChangeLog,
    private readonly deployment: Deployment,
    private readonly clock: Clock,
  ) {}

  /** `undefined` for a cache that does not detect hot keys. */
  trafficOf(path: ReadPath): Traffic | undefined {
    const { detectHot } = path.definition.warmup;
    if (detectHot && !this.traffic.has(path))
      this.traffic.set(path, new Traffic(path, this.redis, detectHot.window, this.clock));
    return this.traffic.get(path);
  }

  /** How far down the ranking any of the cache's jobs looks. */
  depthOf({ definition }: ReadPath): number {
    const { warmup, refresh } = definition;
    const tiered = (refresh.tiers ?? []).reduce((sum, tier) => sum + tier.size, 0);
    return Math.max(
      warmup.blocking + warmup.background,
      tiered,
      refresh.cron?.top ?? 0,
      warmup.detectHot?.top ?? 0,
    );
  }

  async top(path: ReadPath, limit: number): Promise<string[]> {
    if (limit === 0) return [];
    const observed = await this.observed(path, limit);
    if (observed.ids.length >= limit) return observed.ids;
    const { saved, hotKeys } = await this.fallback(path, limit);
    return firstDistinct(limit, observed.ids, saved.ids, hotKeys);
  }

  /** As `top`, for a caller that asks once: `hotKeys` is asked afresh, and its answer is not kept. */
  async topNow(path: ReadPath, limit: number): Promise<string[]> {
    const [observed, saved] = await Promise.all([this.observed(path, limit), this.saved(path)]);
    return firstDistinct(limit, observed.ids, saved.ids, await path.source.hotKeys(limit));
  }

  /** The keys that the fleet has lately read, most read first, and then those that an instance was last seen to hold. */
  async workingSet(path: ReadPath): Promise<string[]> {
    const [observed, saved] = await Promise.all([this.observed(path, LARGEST_WORKING_SET), this.saved(path)]);
    return firstDistinct(LARGEST_WORKING_SET, observed.ids, saved.ids);
  }

  /** The share of recent reads that went to keys which memory now holds, if any reads are known. */
  async coverage(path: ReadPath): Promise<number | undefined> {
    if (!this.trafficOf(path)) return undefined;
    const observed = await this.observed(path, this.depthOf(path));
    const { ids, reads, total } = observed.total > 0 ? observed : (await this.fallback(path, 0)).saved;
    const covered = ids.reduce((sum, id, rank) => sum + (path.memory.has(id) ? (reads[rank] ?? 0) : 0), 0);
    return total > 0 ? Math.min(covered / total, 1) : undefined;
  }

  /** A quiet night must not erase what the day has shown, so the saved keys fill up a short ranking. */
  async save(path: ReadPath, takesTurns = true): Promise<void> {
    if (!this.log.isInstalled) return;
    const { redis } = this;
    if (
      takesTurns &&
      redis.state === 'up' &&
      !(await redis.takeTurn(`ranking:${path.name}`, SAVE_PERIOD / 2))
    )
      return;
    const { workingSet } = path.definition.warmup;
    const depth = this.depthOf(path);
    const { ids, reads, total } = await this.observed(
      path,
      workingSet ? Math.max(depth, LARGEST_WORKING_SET) : depth,
    );
    if (total === 0) return;
    const current = workingSet
      ? await firstDistinct(Math.max(depth, LARGEST_WORKING_SET), ids, await this.held(path))
      : ids;
    const { ids: earlier } = await this.saved(path);
    const ranking: Ranked = {
      ids: await firstDistinct(Math.max(depth, current.length), current, earlier),
      reads,
      total,
    };
    await this.query(
      `INSERT INTO preheat.rankings (cache, ranking) VALUES ($1, $2)
       ON CONFLICT (cache) DO UPDATE SET ranking = excluded.ranking, saved_at = now()`,
      [this.rowOf(path), JSON.stringify(ranking)],
    );
  }

  /** The most-read keys, with more than `threshold` reads each. */
  async observed(path: ReadPath, limit: number, threshold = 0): Promise<Ranked> {
    return wellFormed(path, (await this.trafficOf(path)?.top(limit, threshold)) ?? NO_TRAFFIC);
  }

  private async saved(path: ReadPath): Promise<Ranked> {
    if (!this.log.isInstalled || !this.trafficOf(path)) return NO_TRAFFIC;
    const [row] = await this.query<Omit<Ranked, 'ids'> & { ids: string }>(
      `SELECT ranking ->> 'ids' AS ids, ranking -> 'reads' AS reads, ranking -> 'total' AS total
       FROM preheat.rankings WHERE cache = $1`,
      [this.rowOf(path)],
    );
    return row ? wellFormed(path, { ...row, ids: parseIdList(row.ids) }) : NO_TRAFFIC;
  }

  private async fallback(path: ReadPath, limit: number): Promise<Fallback> {
    const known = this.fallbacks.get(path);
    if (known && known.depth >= limit && this.clock.elapsed() < known.until) return known.fallback;
    const depth = Math.max(limit, this.depthOf(path));
    const fallback = Promise.all([this.saved(path), path.source.hotKeys(depth)]).then(([saved, hotKeys]) => ({
      saved,
      hotKeys,
    }));
    this.fallbacks.set(path, { depth, until: this.clock.elapsed() + FALLBACK_LIFE, fallback });
    fallback.catch(() => this.fallbacks.delete(path));
    return fallback;
  }

  /** The window forgets a key after minutes, while memory may go on serving it. */
  private async held({ memory }: ReadPath): Promise<string[]> {
    const now = this.clock.now();
    const ids: string[] = [];
    await memory.visit((entry) => {
      if (ids.length < LARGEST_WORKING_SET && !entry.isAbsent && now < entry.endsAt) ids.push(entry.id);
    });
    return ids;
  }

  private rowOf({ name }: ReadPath): string {
    return `${this.deployment.scope}:${name}`;
  }

  private query<Row>(sql: string, parameters: string[]): Promise<Row[]> {
    return this.bulkhead.run('background', ({ query }) =>
      withoutSpans(() => query<Row>(ownQuery(sql), parameters)),
    );
  }
}

async function firstDistinct(limit: number, ...lists: (readonly string[])[]): Promise<string[]> {
  const distinct = new Set<string>();
  for (const list of lists) await inTurns(list, (id) => distinct.size < limit && distinct.add(id));
  return [...distinct];
}

/** A ranking may have been left by a release whose keys had another type. */
async function wellFormed({ keys }: ReadPath, ranked: Ranked): Promise<Ranked> {
  let isSound = true;
  try {
    await inTurns(ranked.ids, (id) => (isSound &&= keys.toId(keys.toKey(id)) === id));
  } catch {
    return NO_TRAFFIC;
  }
  return isSound ? ranked : NO_TRAFFIC;
}
