import type { Priority } from '../stores/priority.js';
import { quickHash } from '../stores/quick-hash.js';
import { RECORD_HEAD, type Records, type Write } from '../stores/records.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import { Entry, type EntryConfig } from './entry.js';
import { BYTES_PER_TURN, stampIfIntact, withChecksum } from './record.js';

/** Keeps what is in Redis from being read or forged. */
export interface Sealing {
  seal(record: Buffer, id: string): Buffer;
  /** `undefined` unless the bytes are what `seal` gave for this id. */
  open(bytes: Buffer, id: string): Buffer | undefined;
}

interface Parts {
  readonly sealing: Sealing | undefined;
  /** The cache's name and the shape of its values. */
  readonly namespace: string;
  readonly isShared: boolean;
  readonly config: EntryConfig;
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
  private gathering: { readonly ids: string[]; readonly lookups: Promise<Lookup[]> } | undefined;
  private knownKeys: { scope: string; prefix: string; seed: number } | undefined;

  constructor(private readonly parts: Parts) {}

  get isWorthTrying(): boolean {
    return this.parts.isShared && this.parts.redis.isWorthTrying;
  }

  keyOf(id: string): string {
    return `${this.keys.prefix}${id}}`;
  }

  /** Only looks. */
  async read(ids: readonly string[], priority: Priority): Promise<Lookup[]> {
    if (!this.isWorthTrying || ids.length === 0) return ids.map(() => 'unreached');
    const records = await this.parts.records.read(
      ids.map((id) => this.keyOf(id)),
      priority,
    );
    return ids.map((id, at) => {
      const record = records[at];
      if (record === undefined) return 'unreached';
      return record === null ? 'missing' : this.decode(id, record);
    });
  }

  /** As `read`, for one key. Those of one turn of the event loop share a round trip. */
  async get(id: string): Promise<Entry | undefined> {
    if (!this.isWorthTrying) return undefined;
    if (!this.gathering) {
      const ids: string[] = [];
      const lookups = new Promise(setImmediate).then(() => {
        this.gathering = undefined;
        return this.read(ids, 'live');
      });
      this.gathering = { ids, lookups };
    }
    const at = this.gathering.ids.push(id) - 1;
    const lookup = (await this.gathering.lookups)[at];
    if (lookup === 'corrupt') this.discardCorrupt(id);
    return lookup instanceof Entry ? lookup : undefined;
  }

  /** Gets each key's record or, if there is none but the rejected one, tries for its lease. */
  async claim(
    wants: readonly { id: string; rejected: Buffer | undefined }[],
    priority: Priority,
  ): Promise<Lookup[]> {
    const claims = wants.map(({ id, rejected }) => ({ key: this.keyOf(id), rejected }));
    const replies = await this.parts.records.claim(claims, priority);
    return wants.map(({ id }, at) => {
      const reply = replies[at];
      if (reply === undefined) return 'unreached';
      return reply === 1 ? 'leased' : reply === 0 ? 'taken' : this.decode(id, reply);
    });
  }

  /**
   * Writes those that may be shared, under their present stamps. Resolves once Redis has them, or is out of reach:
   * to true if it had none of them before.
   */
  async write(entries: readonly Entry[], { endsLeases = false } = {}): Promise<boolean> {
    const { records, config, clock } = this.parts;
    let wereNew = true;
    for (let at = 0; at < entries.length && this.isWorthTrying;) {
      const now = clock.now();
      const writes: Write[] = [];
      for (let bytes = 0; at < entries.length && bytes < BYTES_PER_TURN; at++) {
        const entry = entries[at] as Entry;
        if (!entry.isShared) continue;
        if (entry.pinnedUntil > entry.sharedPin) entry.sharedPin = entry.pinnedUntil;
        const { id, stamp } = entry;
        const record = this.sealed(withChecksum(entry.record, quickHash(id, this.keys.seed), stamp), id);
        writes.push({ key: this.keyOf(id), record, life: config.lifetime.lifeInRedis(entry, now) });
        bytes += record.length;
      }
      if (writes.length > 0 && !(await records.store(writes, endsLeases))) wereNew = false;
    }
    return wereNew;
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
      this.knownKeys = { scope: redis.scope, prefix, seed: quickHash(prefix) };
    }
    return this.knownKeys;
  }

  /** Redis's scripts compare heads, so a copy of the head stays outside the seal. */
  private sealed(record: Buffer, id: string): Buffer {
    const { sealing } = this.parts;
    return sealing ? Buffer.concat([record.subarray(0, RECORD_HEAD), sealing.seal(record, id)]) : record;
  }

  private opened(stored: Buffer, id: string): Buffer | undefined {
    const { sealing } = this.parts;
    if (!sealing) return stored;
    const record = sealing.open(stored.subarray(RECORD_HEAD), id);
    return record?.subarray(0, RECORD_HEAD).equals(stored.subarray(0, RECORD_HEAD)) ? record : undefined;
  }

  private decode(id: string, stored: Buffer): Entry | 'corrupt' {
    const record = this.opened(stored, id);
    if (!record) return 'corrupt';
    const stamp = stampIfIntact(record, quickHash(id, this.keys.seed));
    return stamp ? new Entry(id, stamp, record, this.parts.config) : 'corrupt';
  }
}
