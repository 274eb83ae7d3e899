import type { Lease } from '../guards/lease.js';
import type { Urgency } from '../guards/single-flight.js';
import type { Records } from '../stores/records.js';
import type { Priority } from '../stores/priority.js';
import type { RedisStore } from '../stores/redis.js';
import type { Clock } from '../time/clock.js';
import type { Codec } from './codec.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';

interface Parts {
  /** The cache's name and the shape of its values. */
  readonly namespace: string;
  readonly codec: Codec;
  readonly lifetime: Lifetime;
  readonly redis: RedisStore;
  readonly records: Records;
  readonly lease: Lease;
  readonly clock: Clock;
}

/** One cache's entries in Redis. Nothing here is trusted: the caller judges each entry that it gets. */
export class SharedLevel {
  readonly counts = { corrupt: 0 };

  constructor(private readonly parts: Parts) {}

  get isWorthTrying(): boolean {
    return this.parts.redis.isWorthTrying;
  }

  keyOf(id: string): string {
    return this.parts.redis.key(`${this.parts.namespace}:${id}`);
  }

  /** An entry that `accepts` takes, or `undefined` when the caller should load, and then `store` or `release`. */
  adoptOrLead(id: string, flight: Urgency, accepts: (entry: Entry) => boolean): Promise<Entry | undefined> {
    const key = this.keyOf(id);
    return this.parts.lease.adoptOrLead(key, flight, (record) => {
      const entry = this.decode(id, key, record);
      return entry && accepts(entry) ? entry : undefined;
    });
  }

  async read(id: string, priority: Priority): Promise<Entry | undefined> {
    const key = this.keyOf(id);
    const record = this.isWorthTrying ? await this.parts.records.read(key, priority) : undefined;
    return record && this.decode(id, key, record);
  }

  /** Like `read`, but leaves a corrupt record where it is. */
  async inspect(id: string): Promise<Entry | 'corrupt' | undefined> {
    const { records, codec, lifetime } = this.parts;
    const key = this.keyOf(id);
    const record = await records.read(key, 'background');
    const entry = record && Entry.fromRecord(id, key, record, codec);
    return entry ? lifetime.schedule(entry, 0) : record && 'corrupt';
  }

  /** Resolves once Redis has it, or is found to be out of reach. */
  store(entry: Entry): Promise<unknown> | undefined {
    if (!this.isWorthTrying) return undefined;
    const { records, lifetime, clock } = this.parts;
    const key = this.keyOf(entry.id);
    return records.store(key, entry.toRecord(key), lifetime.lifeInRedis(entry, clock.now()));
  }

  release(id: string): void {
    if (this.isWorthTrying) this.parts.records.release(this.keyOf(id));
  }

  private decode(id: string, key: string, record: Buffer): Entry | undefined {
    const { codec, lifetime, records } = this.parts;
    const entry = Entry.fromRecord(id, key, record, codec);
    if (entry) return lifetime.schedule(entry, 0);
    this.counts.corrupt++;
    void records.discard(key);
    return undefined;
  }
}
