import { type RedisStore, Script } from '../stores/redis.js';
import {
  BUCKETS_PER_WINDOW,
  BURST,
  type Counts,
  KEYS_PER_BUCKET,
  type Ranked,
  type ReadWindow,
} from './read-window.js';

/** No key contains NUL, so this member of the sorted sets can count all reads. */
const ALL_READS = '\0';
/** Each call does little, so that it never holds Redis up. */
const KEYS_PER_CALL = 1_000;

// KEYS: the running sums, and the list of buckets. A bucket's key is the sums' with its index added.
const ADD = new Script(`
  local sums, buckets = KEYS[1], KEYS[2]
  local index, window = tonumber(ARGV[1]), tonumber(ARGV[2])
  local function bucket(n) return sums .. ':' .. n end

  local function recount()
    redis.call('DEL', sums)
    local parts = {}
    for i, n in ipairs(redis.call('ZRANGE', buckets, 0, -1)) do parts[i] = bucket(n) end
    if #parts > 0 then redis.call('ZUNIONSTORE', sums, #parts, unpack(parts)) end
  end

  -- Take the buckets that have left the window out of the sums, highest counts first.
  local budget = ${KEYS_PER_CALL * 2}
  local lostTrack = redis.call('EXISTS', sums, buckets) == 1
  for _, n in ipairs(redis.call('ZRANGEBYSCORE', buckets, '-inf', index - ${BUCKETS_PER_WINDOW})) do
    if budget <= 0 then break end
    local popped = redis.call('ZPOPMAX', bucket(n), budget)
    lostTrack = lostTrack or #popped == 0
    for i = 1, #popped, 2 do
      if tonumber(redis.call('ZINCRBY', sums, -popped[i + 1], popped[i])) <= 0 then redis.call('ZREM', sums, popped[i]) end
    end
    budget = budget - #popped / 2
    if redis.call('EXISTS', bucket(n)) == 0 then redis.call('ZREM', buckets, n) end
  end
  if lostTrack then recount() end
  if #ARGV == 2 then return 1 end

  local current = bucket(ARGV[1])
  local hasRoom = redis.call('ZCARD', current) < ${KEYS_PER_BUCKET}
  for i = 3, #ARGV, 2 do
    local id, reads = ARGV[i], ARGV[i + 1]
    if hasRoom or tonumber(reads) >= ${BURST} or redis.call('ZSCORE', current, id) then
      redis.call('ZINCRBY', current, reads, id)
      redis.call('ZINCRBY', sums, reads, id)
    end
  end
  redis.call('ZADD', buckets, index, ARGV[1])
  redis.call('PEXPIRE', current, window * 2)
  redis.call('PEXPIRE', sums, window)
  redis.call('PEXPIRE', buckets, window)
  return 1`);

/** The whole fleet's counts, in Redis: a sorted set for each bucket, and one of their running sums. */
export class FleetWindow implements ReadWindow {
  private readonly sums: string;

  constructor(
    private readonly redis: RedisStore,
    cacheName: string,
    private readonly length: number,
  ) {
    this.sums = redis.key(`reads:${cacheName}:${length}`);
  }

  async add(counts: Counts, now: number): Promise<unknown> {
    const index = Math.floor((now / this.length) * BUCKETS_PER_WINDOW);
    const pairs = [...counts];
    let done: unknown;
    do {
      const some = pairs.splice(0, KEYS_PER_CALL);
      if (some.length > 0) some.push([ALL_READS, some.reduce((total, [, reads]) => total + reads, 0)]);
      const args = [index, Math.ceil(this.length), ...some.flat()];
      done = await this.redis.attempt('background', (client) =>
        ADD.run(client, [this.sums, `${this.sums}:buckets`], args),
      );
    } while (done && pairs.length > 0);
    return done;
  }

  async top(limit: number, threshold: number): Promise<Ranked | undefined> {
    const flat = await this.redis.attempt('background', (client) =>
      client.zrevrangebyscore(this.sums, '+inf', `(${threshold}`, 'WITHSCORES', 'LIMIT', 0, limit + 1),
    );
    if (!flat) return undefined;
    const ranked = { ids: [] as string[], reads: [] as number[], total: 0 };
    for (let at = 0; at < flat.length; at += 2) {
      const [id = '', reads] = [flat[at], Number(flat[at + 1])];
      if (id === ALL_READS) {
        ranked.total = reads;
      } else if (ranked.ids.length < limit) {
        ranked.ids.push(id);
        ranked.reads.push(reads);
      }
    }
    return ranked;
  }
}
