import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import { perTurn } from './per-turn.js';
import type { Priority } from './priority.js';
import { RedisStore, Script } from './redis.js';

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
  local leases = {}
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
    leases[i] = key .. ':lease'
  end
  redis.call('DEL', unpack(leases))
  return {}`);

const READ = new Script(`
  local records = {}
  for i, key in ipairs(KEYS) do records[i] = redis.call('GET', key) end
  return records`);

interface Call {
  readonly key: string;
  readonly args: (string | number | Buffer)[];
}

interface Read extends Call {
  record?: Buffer;
}

/** Entries and their leases in Redis. `undefined` for a key means that Redis was out of reach. */
@Injectable()
export class Records {
  /** A batch's entries go out before its answers do, so that Redis works while this process writes those. */
  private readonly write = perTurn<Call>(
    (calls) => this.send(STORE, 'background', calls),
    () => Promise.resolve(),
  );
  private readonly reads = {
    live: perTurn<Read>((reads) => this.readAll(reads, 'live')),
    background: perTurn<Read>((reads) => this.readAll(reads, 'background')),
  };

  constructor(
    private readonly redis: RedisStore,
    private readonly settings: Settings,
  ) {}

  /** Gets each record, or tries for its lease if there is none, or only the one that was `rejected`. */
  async claim(
    wants: readonly { key: string; rejected?: Buffer }[],
    priority: Priority,
  ): Promise<(Claim | undefined)[]> {
    const calls = wants.map(({ key, rejected }) => ({
      key,
      args: [rejected?.subarray(0, RECORD_HEAD) ?? ''],
    }));
    const replies = await this.send<Buffer | number>(CLAIM, priority, calls, [
      Math.ceil(this.settings.redis?.lease ?? 0),
    ]);
    return replies.map((reply) => (typeof reply === 'number' ? (reply === 1 ? 'leased' : 'taken') : reply));
  }

  async read(key: string, priority: Priority): Promise<Buffer | undefined> {
    const read: Read = { key, args: [] };
    await this.reads[priority](read);
    return read.record;
  }

  /** Never overwrites a higher stamp, and ends the lease. */
  store(key: string, record: Buffer, life: number): Promise<unknown> {
    return this.write({ key, args: [record, Math.max(Math.ceil(life), 1)] });
  }

  release(key: string): void {
    void this.write({ key, args: ['', 0] });
  }

  /** A corrupt record may claim any stamp, and would then never be overwritten. */
  async discard(key: string): Promise<void> {
    await this.redis.attempt('live', (client) => client.del(key));
  }

  private async readAll(reads: readonly Read[], priority: Priority): Promise<void> {
    const records = await this.send<Buffer | null>(READ, priority, reads);
    reads.forEach((read, index) => (read.record = records[index] ?? undefined));
  }

  private async send<Reply>(
    script: Script,
    priority: Priority,
    calls: readonly Call[],
    commonArgs: number[] = [],
  ) {
    const replies = await this.redis.attempt(priority, async (client) => {
      const run = (some: readonly Call[]) =>
        script.run<Reply[]>(
          client,
          some.map(({ key }) => key),
          argumentsOf(some, commonArgs),
        );
      if (!this.redis.enforcesSlots) return run(calls);
      // A script cannot span hash slots, and one lost shard must not fail the keys of the others.
      const outcomes = await Promise.allSettled(calls.map((call) => run([call])));
      const [first] = outcomes;
      if (first?.status === 'rejected' && outcomes.every(({ status }) => status === 'rejected'))
        throw first.reason;
      return outcomes.map((outcome) => (outcome.status === 'fulfilled' ? outcome.value[0] : undefined));
    });
    return calls.map((_, index) => replies?.[index]);
  }
}

/** A loop, since `flatMap` takes several times as long and this runs for every key. */
function argumentsOf(calls: readonly Call[], common: readonly number[]): Call['args'] {
  const all: Call['args'] = [...common];
  for (const { args } of calls) all.push(...args);
  return all;
}
