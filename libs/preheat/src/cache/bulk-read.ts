import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Clock } from '../time/clock.js';
import type { BatchSize } from './batch-size.js';
import type { Changes } from './changes.js';
import type { Entry } from './entry.js';
import type { MemoryTier } from './memory-tier.js';
import type { Pack } from './pack.js';
import { isPlain } from './record.js';
import type { RedisTier } from './redis-tier.js';
import { type Need, Request } from './request.js';

/** From this many keys on, background work reads Redis in bulk, and loads into slabs. */
export const BULK = 100;

interface Parts {
  readonly memory: MemoryTier;
  readonly redis: RedisTier;
  readonly changes: Changes;
  readonly feed: Feed;
  readonly clock: Clock;
}

/** What a warm-up got from Redis in bulk, and what it leaves to the fill. */
export class BulkRead {
  readonly adopted: string[] = [];
  /** One for each of `adopted`. */
  readonly records: Buffer[] = [];
  readonly rest: string[] = [];
  /** What Redis had for some of the rest. */
  readonly rejected = new Map<string, Entry>();

  constructor(
    private readonly parts: Parts,
    private readonly need: Need,
    private readonly batchSize: BatchSize,
  ) {}

  /** Most of a warm-up is in Redis and new to memory. That part needs no flights, and no object for each key. */
  async run(ids: readonly string[]): Promise<this> {
    const { batchSize } = this;
    const { memory, redis } = this.parts;
    const lacking: string[] = [];
    for (const id of ids) (memory.has(id) ? this.rest : lacking).push(id);
    let from = 0;
    while (lacking.length - from >= Math.min(BULK, batchSize.keys) && redis.readsInBulk) {
      const batch = lacking.slice(from, from + batchSize.keys);
      from += batch.length;
      this.adopt(batch, await redis.readInBulk(batch));
    }
    for (const id of lacking.slice(from)) this.rest.push(id);
    return this;
  }

  private adopt(ids: readonly string[], records: readonly (Buffer | null)[]): void {
    const { memory } = this.parts;
    const request = new Request([], this.need, 0, this.parts);
    let pack: Pack | undefined;
    for (let at = 0; at < ids.length; at++) {
      const id = ids[at] as string;
      const record = records[at];
      // A reader may have brought the key in meanwhile.
      const stamp = record && !memory.has(id) ? this.stampIfFresh(request, id, record) : undefined;
      if (!record || !stamp) {
        this.rest.push(id);
        continue;
      }
      (pack ??= memory.packs.open(record, this.need.pinUntil ?? 0)).add(id, stamp, record);
      this.adopted.push(id);
      this.records.push(record);
    }
    if (pack) memory.keepPack(pack, this.need);
  }

  private stampIfFresh(request: Request, id: string, record: Buffer): Stamp | undefined {
    const { redis, changes } = this.parts;
    this.batchSize.note(record);
    const stamp = redis.stampOf(id, record);
    if (!stamp) return undefined;
    // Most of a sale is known to be fresh without an entry to judge.
    const raised = request.ignoresAge && isPlain(record) && changes.stampIfUnchanged(id, stamp);
    if (raised) return raised;
    const entry = redis.entryOf(id, stamp, record);
    if (request.adopts(entry)) return entry.isAbsent ? undefined : entry.stamp;
    entry.ownRecord();
    this.rejected.set(id, entry);
    return undefined;
  }
}
