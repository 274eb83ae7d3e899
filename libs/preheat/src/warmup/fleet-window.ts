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
const KEYS_PER_PAGE = 10_000;
const RING_LENGTH = BUCKETS_PER_WINDOW * 2;

// KEYS: the running sums, the list of buckets, and a ring of keys for those, twice as long as the window.
const ADD = new Script(`
  local sums, buckets = KEYS[1], KEYS[2]
  local index, window = tonumber(ARGV[1]), tonumber(ARGV[2])
  local function bucket(n) return KEYS[3 + n % ${RING_LENGTH}] end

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

  local current = bucket(index)
  -- What the ring's last turn left there.
  if redis.call('ZADD', buckets, index, ARGV[1]) == 1 and redis.call('DEL', current) == 1 then
    redis.call('ZREMRANGEBYSCORE', buckets, '-inf', index - ${RING_LENGTH})
    recount()
  end
  local hasRoom = redis.call('ZCARD', current) < ${KEYS_PER_BUCKET}
  for i = 3, #ARGV, 2 do
    local id, reads = ARGV[i], ARGV[i + 1]
    if hasRoom or tonumber(reads) >= ${BURST} or redis.call('ZSCORE', current, id) then
      redis.call('ZINCRBY', current, reads, id)
      redis.call('ZINCRBY', sums, reads, id)
    end
  end
  redis.call('PEXPIRE', current, window * 2)
  redis.call('PEXPIRE', sums, window)
  redis.call('PEXPIRE', buckets, window)
  return 1`);

/** The whole fleet's counts, in Redis: a sorted set for each bucket, and one of their running sums. */
export class FleetWindow implements ReadWindow {
  private readonly sums: string;
  private readonly keys: string[];

  constructor(
    private readonly redis: RedisStore,
    cacheName: string,
    private readonly length: number,
  ) {
    this.sums = redis.key(`reads:${cacheName}:${length}`);
    const ring = Array.from({ length: RING_LENGTH }, (_, slot) => `${this.sums}:${slot}`);
    this.keys = [this.sums, `${this.sums}:buckets`, ...ring];
  }

  async add(counts: Counts, now: number): Promise<unknown> {
    const index = Math.floor((now / this.length) * BUCKETS_PER_WINDOW);
    const ids = [...counts.keys()];
    let done: unknown;
    do {
      const args: (string | number)[] = [index, Math.ceil(this.length)];
      let total = 0;
      for (const id of ids.splice(0, KEYS_PER_CALL)) {
        const reads = counts.get(id) as number;
        args.push(id, reads);
        total += reads;
      }
      if (total > 0) args.push(ALL_READS, total);
      done = await this.redis.attempt('background', (client) => ADD.run(client, this.keys, args));
    } while (done && ids.length > 0);
    return done;
  }

  async top(limit: number, threshold: number): Promise<Ranked | undefined> {
    const ranked = { ids: [] as string[], reads: [] as number[], total: 0 };
    for (let from = 0; from <= limit; from += KEYS_PER_PAGE) {
      const count = Math.min(limit + 1 - from, KEYS_PER_PAGE);
      const flat = await this.redis.attempt('background', (client) =>
        client.zrevrangebyscore(this.sums, '+inf', `(${threshold}`, 'WITHSCORES', 'LIMIT', from, count),
      );
      if (!flat) return undefined;
      for (let at = 0; at < flat.length; at += 2) {
        const [id = '', reads] = [flat[at], Number(flat[at + 1])];
        if (id === ALL_READS) ranked.total = reads;
        else if (ranked.ids.length < limit) ranked.reads[ranked.ids.push(id) - 1] = reads;
      }
      if (flat.length < count * 2) break;
    }
    return ranked;
  }
}
