import type { Stamp } from '../freshness/stamp.js';
import type { BulkReads } from '../stores/bulk-reads.js';
import type { Priority } from '../stores/priority.js';
import { quickHash } from '../stores/quick-hash.js';
import { RECORD_HEAD, type Records, type StoreOptions, type Write } from '../stores/records.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import type { ValueCodec } from './codec.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
import { BYTES_PER_TURN, seal, unseal } from './record.js';

const WRITE_BEHIND = 25;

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
  readonly codec: ValueCodec;
  readonly lifetime: Lifetime;
  readonly redis: RedisStore;
  readonly records: Records;
  readonly bulkReads: BulkReads;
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
  private readonly unwritten: Entry[] = [];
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

  get readsInBulk(): boolean {
    return this.parts.isShared && !this.parts.sealing && this.parts.bulkReads.areAvailable;
  }

  /** The records as they are, in one buffer. It gives none at all if it fails. */
  readInBulk(ids: readonly string[]): Promise<(Buffer | null)[]> {
    return this.parts.bulkReads.read(ids.map((id) => this.keyOf(id)));
  }

  /** `undefined` if the record is corrupt, or another key's. */
  stampOf(id: string, record: Buffer): Stamp | undefined {
    return unseal(record, quickHash(id, this.keys.seed));
  }

  entryOf(id: string, stamp: Stamp, record: Buffer): Entry {
    return new Entry(id, stamp, record, this.parts);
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

  /**
   * Writes those that may be shared, under their present stamps. Resolves once Redis has them, or is out of reach:
   * to true if it is known to have had none of them.
   */
  async write(entries: readonly Entry[], options: StoreOptions = {}): Promise<boolean> {
    const { records, lifetime, clock } = this.parts;
    const now = clock.now();
    let wereNew = this.isWorthTrying;
    for (let at = 0; at < entries.length && this.isWorthTrying;) {
      const writes: Write[] = [];
      for (let bytes = 0; at < entries.length && bytes < BYTES_PER_TURN; at++) {
        const entry = entries[at] as Entry;
        if (!isShareable(entry)) continue;
        if (entry.pinnedUntil > entry.sharedPin) entry.sharedPin = entry.pinnedUntil;
        const record = seal(entry.record, quickHash(entry.id, this.keys.seed), entry.stamp);
        writes.push({
          key: this.keyOf(entry.id),
          record: this.sealed(record, entry.id),
          life: lifetime.lifeInRedis(entry, now),
        });
        bytes += record.length;
      }
      if (writes.length > 0 && !(await records.store(writes, options))) wereNew = false;
    }
    return wereNew;
  }

  /**
   * For entries that no other instance waits for. Those of a few milliseconds share one write.
   * `onRival` is called if Redis had some of them after all.
   */
  writeSoon(entries: readonly Entry[], onRival: () => void): undefined {
    const isFirst = this.unwritten.length === 0;
    this.unwritten.push(...entries);
    if (!isFirst || entries.length === 0) return;
    const write = async () => {
      if (!(await this.write(this.unwritten.splice(0), { areNew: true }))) onRival();
    };
    setTimeout(() => void write(), WRITE_BEHIND).unref();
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
    const stamp = this.stampOf(id, record);
    return stamp ? this.entryOf(id, stamp, record) : 'corrupt';
  }
}

export const isShareable = (entry: Entry) => entry.keptIn === 'everywhere';
