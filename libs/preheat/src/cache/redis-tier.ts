import { crc32 } from 'node:zlib';
import type { Priority } from '../stores/priority.js';
import type { Records, StoreOptions } from '../stores/records.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import type { Codec } from './codec.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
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
  private knownKeys: { scope: string; prefix: string; seed: number } | undefined;

  constructor(private readonly parts: Parts) {}

  get isWorthTrying(): boolean {
    return this.parts.isShared && this.parts.redis.isWorthTrying;
  }

  keyOf(id: string): string {
    return `${this.keys.prefix}${id}}`;
  }

  /** Only looks. Each entry is a slice of the reply (see `slab.ts`), and is given the life that it would have under `pinUntil`. */
  async read(ids: readonly string[], priority: Priority, pinUntil = 0): Promise<Lookup[]> {
    if (!this.isWorthTrying || ids.length === 0) return ids.map(() => 'unreached');
    const records = await this.parts.records.read(
      ids.map((id) => this.keyOf(id)),
      priority,
    );
    return ids.map((id, at) => {
      const record = records[at];
      if (record === undefined) return 'unreached';
      return record === null ? 'missing' : this.decode(id, record, pinUntil);
    });
  }

  /** Gets each key's record or, if there is none but the rejected one, tries for its lease. */
  async claim(
    wants: readonly { id: string; rejected: Entry | undefined }[],
    priority: Priority,
  ): Promise<Lookup[]> {
    const claims = wants.map(({ id, rejected }) => ({ key: this.keyOf(id), rejected: rejected?.record }));
    const replies = await this.parts.records.claim(claims, priority);
    return wants.map(({ id }, at) => {
      const reply = replies[at];
      if (reply === undefined) return 'unreached';
      return reply === 1 ? 'leased' : reply === 0 ? 'taken' : this.decode(id, reply);
    });
  }

  /** Writes those that may be shared, under their present stamps. Resolves once Redis has them, or is out of reach. */
  async write(entries: readonly Entry[], options: StoreOptions = {}): Promise<void> {
    if (!this.isWorthTrying) return;
    const { records, lifetime, clock } = this.parts;
    const now = clock.now();
    const writes = entries.filter(isShareable).map((entry) => {
      const key = this.keyOf(entry.id);
      if (entry.pinnedUntil > entry.sharedPin) entry.sharedPin = entry.pinnedUntil;
      return {
        key,
        record: seal(entry.record, crc32(entry.id, this.keys.seed), entry.stamp),
        life: lifetime.lifeInRedis(entry, now),
      };
    });
    if (writes.length > 0) await records.store(writes, options);
  }

  release(ids: readonly string[]): void {
    if (ids.length > 0 && this.isWorthTrying) this.parts.records.release(ids.map((id) => this.keyOf(id)));
  }

  /** A corrupt record may claim any stamp, and would then never be overwritten. */
  discardCorrupt(id: string): void {
    this.counts.corrupt++;
    this.parts.records.discard([this.keyOf(id)]);
  }

  /** Worked out on first use, since the deployment's scope is known only after boot. */
  private get keys() {
    const { redis, namespace } = this.parts;
    if (this.knownKeys?.scope !== redis.scope) {
      const prefix = redis.key(`${namespace}:`).slice(0, -1);
      this.knownKeys = { scope: redis.scope, prefix, seed: crc32(prefix) };
    }
    return this.knownKeys;
  }

  private decode(id: string, record: Buffer, pinUntil = 0): Entry | 'corrupt' {
    const { codec, lifetime } = this.parts;
    const stamp = unseal(record, crc32(id, this.keys.seed));
    return stamp ? lifetime.schedule(new Entry(id, stamp, record, codec), pinUntil) : 'corrupt';
  }
}

export const isShareable = (entry: Entry) => entry.keptIn === 'everywhere';
