import { Injectable } from '@nestjs/common';
import DataLoader from 'dataloader';
import { Settings } from '../settings.js';
import { type Priority, RedisStore, Script } from './redis.js';

/** A record begins with a checksum (4 bytes), then its epoch and position (big-endian doubles). */
export const RECORD_HEAD = 20;

/** The record, or else whether the caller now holds the key's lease. */
export type Claim = Buffer | 'leased' | 'taken';

const CLAIM = new Script(`
  local replies = {}
  for i, key in ipairs(KEYS) do
    local record, rejected = redis.pcall('GET', key), ARGV[i + 1]
    if type(record) == 'string' and record ~= '' and (rejected == '' or string.sub(record, 1, ${RECORD_HEAD}) ~= rejected) then
      replies[i] = record
    else
      replies[i] = redis.call('SET', key .. ':lease', 1, 'NX', 'PX', ARGV[1]) and 1 or 0
    end
  end
  return replies`);

// An empty record only gives the lease back. A longer life is kept, since it may be a pin's.
const STORE = new Script(`
  local done = {}
  for i, key in ipairs(KEYS) do
    local record, life = ARGV[2 * i - 1], ARGV[2 * i]
    if record ~= '' and not redis.call('SET', key, record, 'NX', 'PX', life) then
      life = math.max(tonumber(life), redis.call('PTTL', key))
      local head = redis.pcall('GETRANGE', key, 0, ${RECORD_HEAD - 1})
      if type(head) == 'string' and #head == ${RECORD_HEAD} and string.sub(head, 5, 12) == string.sub(record, 5, 12)
        and struct.unpack('>d', head, 13) > struct.unpack('>d', record, 13) then
        redis.call('PEXPIRE', key, life)
      else
        redis.call('SET', key, record, 'PX', life)
      end
    end
    redis.call('DEL', key .. ':lease')
    done[i] = 1
  end
  return done`);

const READ = new Script(`
  local records = {}
  for i, key in ipairs(KEYS) do records[i] = redis.call('GET', key) end
  return records`);

const MAX_BATCH = 500;

interface Call {
  readonly key: string;
  readonly args: (string | number | Buffer)[];
}

type Lane<Reply> = DataLoader<Call, Reply | undefined>;

/** Entries and their leases in Redis. Calls made in one turn of the event loop share a round trip. */
@Injectable()
export class Records {
  private readonly claims: Record<Priority, Lane<Buffer | number>>;
  private readonly reads: Record<Priority, Lane<Buffer | null>>;
  private readonly writes: Lane<1>;

  constructor(
    private readonly redis: RedisStore,
    settings: Settings,
  ) {
    const lease = [Math.ceil(settings.redis?.lease ?? 0)];
    this.claims = {
      live: this.lane(CLAIM, 'live', lease),
      background: this.lane(CLAIM, 'background', lease),
    };
    this.reads = { live: this.lane(READ, 'live'), background: this.lane(READ, 'background') };
    this.writes = this.lane(STORE, 'background');
  }

  /** Gets the record, or tries for the lease if there is none, or only the one that was `rejected`. */
  async claim(key: string, priority: Priority, rejected?: Buffer): Promise<Claim | undefined> {
    const reply = await this.claims[priority].load({ key, args: [rejected?.subarray(0, RECORD_HEAD) ?? ''] });
    return typeof reply === 'number' ? (reply === 1 ? 'leased' : 'taken') : reply;
  }

  async read(key: string, priority: Priority): Promise<Buffer | undefined> {
    return (await this.reads[priority].load({ key, args: [] })) ?? undefined;
  }

  /** Never overwrites a higher stamp, and ends the lease. Resolves to 1 if Redis was reached. */
  store(key: string, record: Buffer, life: number): Promise<1 | undefined> {
    return this.writes.load({ key, args: [record, Math.max(Math.ceil(life), 1)] });
  }

  release(key: string): void {
    void this.writes.load({ key, args: ['', 0] });
  }

  /** A corrupt record may claim any stamp, and would then never be overwritten. */
  async discard(key: string): Promise<void> {
    await this.redis.attempt('live', (client) => client.del(key));
  }

  private lane<Reply>(script: Script, priority: Priority, commonArgs: number[] = []): Lane<Reply> {
    const send = async (calls: readonly Call[]) => {
      const replies = await this.redis.attempt(priority, async (client) => {
        const run = (some: readonly Call[]) =>
          script.run<Reply[]>(
            client,
            some.map(({ key }) => key),
            [...commonArgs, ...some.flatMap(({ args }) => args)],
          );
        if (!client.isCluster) return run(calls);
        // A script cannot span hash slots, and one lost shard must not fail the keys of the others.
        const outcomes = await Promise.allSettled(calls.map((call) => run([call])));
        const [first] = outcomes;
        if (first?.status === 'rejected' && outcomes.every(({ status }) => status === 'rejected'))
          throw first.reason;
        return outcomes.map((outcome) => (outcome.status === 'fulfilled' ? outcome.value[0] : undefined));
      });
      return calls.map((_, index) => replies?.[index]);
    };
    return new DataLoader(send, {
      cache: false,
      maxBatchSize: MAX_BATCH,
      batchScheduleFn: (dispatch) => setImmediate(dispatch),
    });
  }
}
