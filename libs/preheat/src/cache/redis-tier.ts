import type { Priority } from '../stores/priority.js';
import type { Records } from '../stores/records.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import type { Codec } from './codec.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
import { unpooled } from './ready-body.js';
import { seal, unseal } from './record.js';

interface Parts {
  /** The cache's name and the shape of its values. */
  readonly namespace: string;
  readonly isShared: boolean;
  readonly codec: Codec;
  readonly lifetime: Lifetime;
  readonly redis: RedisStore;
  readonly records: Records;
  readonly clock: Clock;
}

/**
 * What Redis had for a key. `leased`: no record, and the lease is ours now. `taken`: another has it.
 * `missing` and `corrupt` say nothing of the lease.
 */
export type Lookup = Entry | 'missing' | 'corrupt' | 'leased' | 'taken' | 'unreached';

/** One cache's entries in Redis. Nothing here is trusted: the caller judges each entry that it gets. */
export class RedisTier {
  readonly counts = { corrupt: 0 };

  constructor(private readonly parts: Parts) {}

  get isWorthTrying(): boolean {
    return this.parts.isShared && this.parts.redis.isWorthTrying;
  }

  keyOf(id: string): string {
    return this.parts.redis.key(`${this.parts.namespace}:${id}`);
  }

  /** Only looks. Each entry is given the life that it would have under `pinUntil`. */
  async read(ids: readonly string[], priority: Priority, pinUntil = 0): Promise<Lookup[]> {
    if (!this.isWorthTrying || ids.length === 0) return ids.map(() => 'unreached');
    const keys = ids.map((id) => this.keyOf(id));
    const records = await this.parts.records.read(keys, priority);
    return ids.map((id, at) => {
      const record = records[at];
      return record
        ? this.decode(id, keys[at] as string, record, pinUntil)
        : record === null
          ? 'missing'
          : 'unreached';
    });
  }

  /** Gets each key's record or, if there is none but the rejected one, tries for its lease. */
  async claim(
    wants: readonly { id: string; rejected: Entry | undefined }[],
    priority: Priority,
  ): Promise<Lookup[]> {
    const claims = wants.map(({ id, rejected }) => ({ id, key: this.keyOf(id), rejected: rejected?.record }));
    const replies = await this.parts.records.claim(claims, priority);
    return claims.map(({ id, key }, at) => {
      const reply = replies[at];
      if (reply === undefined) return 'unreached';
      return reply === 1 ? 'leased' : reply === 0 ? 'taken' : this.decode(id, key, reply);
    });
  }

  /** Writes those that may be shared, under their present stamps. Resolves once Redis has them, or is out of reach. */
  async write(entries: readonly Entry[], endsLeases = false): Promise<void> {
    if (!this.isWorthTrying) return;
    const { records, lifetime, clock } = this.parts;
    const now = clock.now();
    const writes = entries.filter(isShareable).map((entry) => {
      const key = this.keyOf(entry.id);
      if (entry.pinnedUntil > entry.sharedPin) entry.sharedPin = entry.pinnedUntil;
      return { key, record: seal(entry.record, key, entry.stamp), life: lifetime.lifeInRedis(entry, now) };
    });
    if (writes.length > 0) await records.store(writes, endsLeases);
  }

  release(ids: readonly string[]): void {
    if (ids.length > 0 && this.isWorthTrying) this.parts.records.release(ids.map((id) => this.keyOf(id)));
  }

  /** A corrupt record may claim any stamp, and would then never be overwritten. */
  discardCorrupt(id: string): void {
    this.counts.corrupt++;
    this.parts.records.discard([this.keyOf(id)]);
  }

  private decode(id: string, key: string, record: Buffer, pinUntil = 0): Entry | 'corrupt' {
    const { codec, lifetime } = this.parts;
    const stamp = unseal(record, key);
    return stamp ? lifetime.schedule(new Entry(id, stamp, unpooled(record), codec), pinUntil) : 'corrupt';
  }
}

export const isShareable = (entry: Entry) => entry.keptIn === 'everywhere';
