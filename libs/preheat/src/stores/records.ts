import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import type { Priority } from './priority.js';
import type { RedisClient } from './redis-client.js';
import { RedisStore, Script } from './redis.js';

/** A record begins with its epoch, its position, its xmin and the time of its load, as big-endian doubles. */
export const RECORD_HEAD = 32;

// KEYS: the records, and then their leases. ARGV: a lease's life, and the head of each record that will not do.
// A Redis that refuses the lease, being full or a replica, is still read, and the caller loads.
const CLAIM = new Script(`
  local replies, count = {}, #KEYS / 2
  for i = 1, count do
    local record, rejected = redis.pcall('GET', KEYS[i]), ARGV[i + 1]
    if type(record) == 'string' and record ~= '' and (not rejected or string.sub(record, 1, ${RECORD_HEAD}) ~= rejected) then
      replies[i] = record
    else
      replies[i] = redis.pcall('SET', KEYS[count + i], 1, 'NX', 'PX', ARGV[1]) and 1 or 0
    end
  end
  return replies`);

// KEYS: the records, and then the leases to end. ARGV: each record and its life. A longer life may be a pin's, and is kept.
const STORE = new Script(`
  local count, wereNew = #ARGV / 2, 1
  for i = 1, count do
    local key, record, life = KEYS[i], ARGV[2 * i - 1], ARGV[2 * i]
    if not redis.call('SET', key, record, 'NX', 'PX', life) then
      wereNew = 0
      life = math.max(tonumber(life), redis.call('PTTL', key))
      local head = redis.pcall('GETRANGE', key, 0, ${RECORD_HEAD - 1})
      if type(head) == 'string' and #head == ${RECORD_HEAD} and string.sub(head, 1, 8) == string.sub(record, 1, 8)
        and struct.unpack('>d', head, 9) > struct.unpack('>d', record, 9) then
        redis.call('PEXPIRE', key, life)
      else
        redis.call('SET', key, record, 'PX', life)
      end
    end
  end
  for i = count + 1, #KEYS do redis.call('DEL', KEYS[i]) end
  return {wereNew}`);

export interface Claim {
  readonly key: string;
  /** A record that was found there and will not do. */
  readonly rejected: Buffer | undefined;
}

export interface Write {
  readonly key: string;
  readonly record: Buffer;
  readonly life: number;
}

const leaseOf = (key: string) => `${key}:lease`;
const lifeOf = ({ life }: Write) => Math.max(Math.ceil(life), 1);

/** Entries and their leases in Redis, a batch at a time. `undefined` for a key means that Redis was out of reach. */
@Injectable()
export class Records {
  constructor(
    private readonly redis: RedisStore,
    private readonly settings: Settings,
  ) {}

  /** `null` for a key that has no record. */
  read(keys: readonly string[], priority: Priority): Promise<(Buffer | null | undefined)[]> {
    return this.send(keys, priority, (client, some) => client.mgetBuffer(some as string[]));
  }

  /** Gets each record. If there is none, or only the rejected one, tries for its lease: 1 if it is ours now, else 0. */
  claim(claims: readonly Claim[], priority: Priority): Promise<(Buffer | 0 | 1 | undefined)[]> {
    const life = Math.ceil(this.settings.redis?.lease ?? 0);
    return this.send(claims, priority, (client, some) => {
      const keys = some.map(({ key }) => key);
      const heads = some.some(({ rejected }) => rejected)
        ? some.map(({ rejected }) => rejected?.subarray(0, RECORD_HEAD) ?? '')
        : [];
      return CLAIM.run(client, [...keys, ...keys.map(leaseOf)], [life, ...heads]);
    });
  }

  /** Never overwrites a higher stamp. True if Redis had none of the keys. */
  async store(writes: readonly Write[], endsLeases: boolean): Promise<boolean> {
    const replies = await this.send(writes, 'background', (client, some) => {
      const keys = some.map(({ key }) => key);
      if (endsLeases) for (const { key } of some) keys.push(leaseOf(key));
      const args: (Buffer | number)[] = [];
      for (const write of some) args.push(write.record, lifeOf(write));
      return STORE.run<number[]>(client, keys, args);
    });
    return replies.every((reply) => reply === 1);
  }

  /** Gives leases back with nothing to show for them. */
  release(keys: readonly string[]): void {
    this.discard(keys.map(leaseOf));
  }

  discard(keys: readonly string[]): void {
    void this.send(keys, 'background', (client, some) => client.del(some as string[]).then(() => []));
  }

  /** A command cannot span hash slots, and one lost shard must not fail the keys of the others. */
  private async send<Item, Reply>(
    items: readonly Item[],
    priority: Priority,
    command: (client: RedisClient, some: readonly Item[]) => Promise<Reply[]>,
  ): Promise<(Reply | undefined)[]> {
    const replies = await this.redis.attempt(priority, async (client) => {
      if (!this.redis.enforcesSlots) return command(client, items);
      const outcomes = await Promise.allSettled(items.map((item) => command(client, [item])));
      const [first] = outcomes;
      if (first?.status === 'rejected' && outcomes.every(({ status }) => status === 'rejected'))
        throw first.reason;
      return outcomes.map((outcome) => (outcome.status === 'fulfilled' ? outcome.value[0] : undefined));
    });
    return replies ?? items.map(() => undefined);
  }
}
