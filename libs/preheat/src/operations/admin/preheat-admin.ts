import { Injectable } from '@nestjs/common';
import { invalidationTopic } from '../../cache/cache.js';
import type { ReadPath } from '../../cache/read-path.js';
import { InvalidKeyError } from '../../errors.js';
import { ChangeLog } from '../../freshness/change-log.js';
import { Feed } from '../../freshness/feed.js';
import { Freshness } from '../../freshness/freshness.js';
import { ALL_CACHES, Switches } from '../../freshness/switches.js';
import type { SavingsReport } from '../../queries/savings.js';
import { FleetSavings } from '../savings/fleet-savings.js';
import { Instruments, type Readings } from '../metrics/instruments.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { TieredRefresh } from '../../refresh/tiered-refresh.js';
import { RedisStore } from '../../stores/redis.js';
import { Clock } from '../../time/clock.js';
import { Ranking } from '../../warmup/ranking.js';
import { explainTier, type Explanation, nothing } from './explanation.js';
import { type Fleet, InstanceHeartbeat } from './instance-heartbeat.js';
import { SwitchStore } from './switch-store.js';

const KEYS_SHOWN = 10;

export interface HotKey {
  cache: string;
  key: string;
  /** Across the fleet, in the cache's window. */
  reads: number;
  /** It has passed the threshold, and is kept in memory everywhere. */
  isHot: boolean;
  tier?: string;
}

/** The readings are those of the instance that answers, whose id is `instance`. */
export interface Status extends Readings, Fleet {
  instance: string;
  /** The most-read keys of each cache that counts reads. */
  hotKeys: HotKey[];
  /** Of the running instances. Left out if the application caches no query and no method. */
  savings?: SavingsReport;
}

export class UnknownCacheError extends Error {
  override readonly name = 'UnknownCacheError';
}

/** What an operator asks of the caches, by name. A composite key may be given as JSON text. */
@Injectable()
export class PreheatAdmin {
  constructor(
    private readonly registry: CacheRegistry,
    private readonly instruments: Instruments,
    private readonly heartbeat: InstanceHeartbeat,
    private readonly savings: FleetSavings,
    private readonly ranking: Ranking,
    private readonly tiers: TieredRefresh,
    private readonly redis: RedisStore,
    private readonly log: ChangeLog,
    private readonly freshness: Freshness,
    private readonly switches: Switches,
    private readonly switchStore: SwitchStore,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** Makes no query, so it answers in any outage. */
  async status(): Promise<Status> {
    const [fleet, hotKeys] = await Promise.all([
      this.heartbeat.fleet(),
      Promise.all(this.registry.paths.map((path) => this.hotKeysOf(path))),
    ]);
    return {
      instance: this.heartbeat.identity.id,
      ...this.instruments.read(),
      ...fleet,
      hotKeys: hotKeys.flat(),
      savings: await this.savings.of(fleet.instances),
    };
  }

  /** Only looks: it loads nothing, stores nothing, and does not count as a read. */
  async explain(cache: string, key: unknown): Promise<Explanation> {
    const path = this.pathOf(cache);
    const { feed, clock } = this;
    const id = toId(path, key);
    // The list of hot keys shows hashes, which must not lead to the parameters behind them.
    const { isMethod, warmup } = path.definition;
    const hidesValues = isMethod === true && warmup.detectHot !== undefined && key === id;
    const [[inRedis]] = await Promise.all([path.redis.read([id], 'background'), feed.catchUp()]);
    return {
      instance: this.heartbeat.identity.name,
      cache,
      key: id,
      tier: this.tiers.tierOf(path, id),
      isOff: this.switches.isOff(cache),
      isFiltered: feed.failure === undefined && (path.excludes?.(id) ?? false),
      memory: explainTier(path, path.memory.get(id), feed, clock.now(), hidesValues),
      redis: this.redis.isWorthTrying
        ? explainTier(path, inRedis, feed, clock.now(), hidesValues)
        : nothing(this.redis.state === 'off' ? 'There is no Redis.' : 'Redis is out of reach.'),
    };
  }

  /** Resolves once every instance has heard. The exception is a ttl or version cache whose feed is slow or down. */
  async invalidate(cache: string, keys: readonly unknown[] | 'all'): Promise<void> {
    const path = this.pathOf(cache);
    const ids = keys === 'all' ? null : keys.map((key) => toId(path, key));
    await this.log.append({ topic: invalidationTopic(cache), keys: ids, gone: false });
    await Promise.all([this.freshness.catchUp(), this.freshness.settle()]);
  }

  /**
   * Switches a cache, or all caching for `'*'`, on every instance. The two kinds of switch are independent, and
   * a cache is on only if both are. Off resolves once every instance has heard, and on reaches them just after.
   */
  async setEnabled(cache: string, isEnabled: boolean): Promise<Pick<Status, 'switchedOff'>> {
    // A later release may have dropped a cache that is still off.
    const isKnown = cache === ALL_CACHES || this.switches.off.includes(cache);
    const caches = isKnown ? this.registry.paths : [this.pathOf(cache)];
    const voided = caches.map(({ name }) => name).filter((name) => cache === ALL_CACHES || name === cache);
    await (isEnabled ? this.switchStore.switchOn(cache) : this.switchStore.switchOff(cache, voided));
    await this.freshness.settle();
    return { switchedOff: this.switches.off };
  }

  private async hotKeysOf(path: ReadPath): Promise<HotKey[]> {
    const { ids, reads: counts } = await this.ranking.observed(path, KEYS_SHOWN);
    const { threshold = 0, top = 0 } = path.definition.warmup.detectHot ?? {};
    return ids.map((key, rank) => {
      const reads = counts[rank] ?? 0;
      const isHot = rank < top && reads > threshold;
      return { cache: path.name, key, reads, isHot, tier: this.tiers.tierOf(path, key) };
    });
  }

  private pathOf(cache: string): ReadPath {
    const path = this.registry.find(cache);
    if (path) return path;
    const names = this.registry.paths.map(({ name }) => name).join(', ');
    throw new UnknownCacheError(`No cache is named ${JSON.stringify(cache)}. The caches are: ${names}.`);
  }
}

/** A composite key is typed as a JSON object, or copied from the status as the list of its parts. */
function toId({ keys, definition }: ReadPath, key: unknown): string {
  if (typeof definition.key === 'string' || typeof key !== 'string') return keys.toId(key);
  const fields = Object.keys(definition.key);
  let parsed: unknown;
  try {
    parsed = JSON.parse(key);
  } catch {
    throw new InvalidKeyError(`A key of this cache is a JSON object with ${fields.join(' and ')}.`);
  }
  const parts = Array.isArray(parsed) && parsed.length === fields.length ? (parsed as unknown[]) : undefined;
  return keys.toId(parts ? Object.fromEntries(fields.map((field, at) => [field, parts[at]])) : parsed);
}
