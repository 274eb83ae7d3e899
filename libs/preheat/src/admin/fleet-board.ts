import { type RedisStore, Script } from '../stores/redis.js';

/** Seconds. */
export const HISTORY_LENGTH = 180;
/** An instance that has not reported for this long is taken to be gone. */
const PRESENCE_LIFE = 5_000;

/** One second: how many reads each level answered, and how many queries went to Postgres. */
export interface Sample {
  /** Seconds since 1970, by Postgres's clock. */
  at: number;
  memory: number;
  redis: number;
  database: number;
  stale: number;
  filtered: number;
  unavailable: number;
  queries: number;
  /** The feed's, in milliseconds, on the instance where it was worst. Left out when all were idle. */
  lag?: number;
}

export interface Instance {
  id: string;
  /** Host name and process id. */
  name: string;
  uptime: number;
  isReady: boolean;
  troubles: string[];
  feed: { isUp: boolean; isIdle: boolean; lag: number };
  readsPerSecond: number;
  entries: number;
  memoryBytes: number;
}

// KEYS: the instances, scored by when they reported; and a ring of samples, each the sum of the fleet's.
const POST = new Script(`
  local instances, history, now = KEYS[1], KEYS[2], tonumber(ARGV[1])
  redis.call('ZREM', instances, ARGV[2])
  redis.call('ZADD', instances, now, ARGV[3])
  redis.call('ZREMRANGEBYSCORE', instances, '-inf', now - ${PRESENCE_LIFE})
  redis.call('PEXPIRE', instances, ${PRESENCE_LIFE})

  for _, sample in ipairs(cjson.decode(ARGV[4])) do
    local slot = sample.at % ${HISTORY_LENGTH}
    local others = cjson.decode(redis.call('HGET', history, slot) or '{}')
    for name, value in pairs(others.at == sample.at and others or {}) do
      if name == 'lag' then sample.lag = math.max(sample.lag or 0, value)
      elseif name ~= 'at' then sample[name] = (sample[name] or 0) + value end
    end
    redis.call('HSET', history, slot, cjson.encode(sample))
  end
  redis.call('EXPIRE', history, ${HISTORY_LENGTH})
  return 1`);

/** Where instances tell each other how they are: two keys in Redis, whatever the size of the fleet. */
export class FleetBoard {
  private posted = '';

  constructor(private readonly redis: RedisStore) {}

  async post(instance: Instance, samples: readonly Sample[], now: number): Promise<void> {
    const args = [now, this.posted, (this.posted = JSON.stringify(instance)), JSON.stringify(samples)];
    await this.redis.attempt('background', (client) => POST.run(client, this.keys, args));
  }

  /** `undefined` without Redis. */
  async read(now: number): Promise<{ instances: Instance[]; history: Sample[] } | undefined> {
    const [instances, history] = this.keys;
    const reply = await this.redis.attempt('background', (client) =>
      Promise.all([client.zrangebyscore(instances, now - PRESENCE_LIFE, '+inf'), client.hvals(history)]),
    );
    if (!reply) return undefined;
    // After a post that was lost, an instance has two records, of which the later comes last.
    const byId = new Map(reply[0].map((text) => JSON.parse(text) as Instance).map((one) => [one.id, one]));
    return { instances: [...byId.values()], history: reply[1].map((text) => JSON.parse(text) as Sample) };
  }

  private get keys(): [string, string] {
    const base = this.redis.key('fleet');
    return [`${base}:instances`, `${base}:history`];
  }
}
