import { Injectable } from '@nestjs/common';
import { crc32 } from 'node:zlib';
import type { ReadPath } from '../cache/read-path.js';
import { Readiness } from '../warmup/readiness.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Clock } from '../time/clock.js';
import { Ranking } from '../warmup/ranking.js';
import { Refresher } from './refresher.js';

const LONGEST_TICK = 1_000;
const TICKS_PER_PERIOD = 10;
const LONGEST_RERANK = 15_000;

interface Tier {
  readonly name: string;
  readonly every: number;
  /** The moment in the period at which each key is due. */
  readonly phases: ReadonlyMap<string, number>;
}

interface State {
  readonly tiers: readonly Tier[];
  readonly rankedAt: number;
  tickedAt: number;
}

/**
 * Reloads hotter keys more often. A key's hash fixes its moment in its tier's period, so the work is
 * spread evenly, and all instances want a key at about the same time: one loads it and the rest adopt it.
 */
@Injectable()
export class TieredRefresh {
  private readonly states = new Map<ReadPath, State>();

  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly refresher: Refresher,
    private readonly readiness: Readiness,
    private readonly schedule: Schedule,
    private readonly clock: Clock,
  ) {}

  start(): void {
    for (const path of this.registry.paths) {
      if (!path.definition.refresh.tiers?.length) continue;
      const tick = Math.min(shortestPeriod(path) / TICKS_PER_PERIOD, LONGEST_TICK);
      this.schedule.every(`tiered refresh of ${path.name}`, tick, (signal) => this.run(path, signal));
    }
  }

  tierOf(path: ReadPath, id: string): string | undefined {
    return this.states.get(path)?.tiers.find(({ phases }) => phases.has(id))?.name;
  }

  /** Refreshes the keys whose moment has come since the last run. */
  async run(path: ReadPath, signal: AbortSignal): Promise<void> {
    if (!this.readiness.isReady) return;
    const state = await this.stateOf(path);
    const [since, now] = [state.tickedAt, this.clock.now()];
    state.tickedAt = now;

    for (const { every, phases } of state.tiers) {
      const due: string[] = [];
      phases.forEach((phase, id) => (now - phase) % every < now - since && due.push(id));
      await this.refresher.reload(path, 'tiers', due, { loadedAfter: now - every / 2, signal });
    }
  }

  private async stateOf(path: ReadPath): Promise<State> {
    const now = this.clock.now();
    const known = this.states.get(path);
    if (known && now - known.rankedAt < Math.min(shortestPeriod(path), LONGEST_RERANK)) return known;

    const plan = path.definition.refresh.tiers ?? [];
    const depth = plan.reduce((sum, { size }) => sum + size, 0);
    const ranked = [...(await this.ranking.top(path, depth))];
    const tiers = plan.map(({ name, size, every }) => ({
      name,
      every,
      phases: new Map(ranked.splice(0, size).map((id) => [id, (crc32(id) / 2 ** 32) * every])),
    }));
    const state = { tiers, rankedAt: now, tickedAt: known?.tickedAt ?? now };
    this.states.set(path, state);
    return state;
  }
}

const shortestPeriod = (path: ReadPath) =>
  Math.min(...(path.definition.refresh.tiers ?? []).map(({ every }) => every));
