import { type RedisStore, Script } from '../../stores/redis.js';

/** Seconds. */
export const HISTORY_LENGTH = 180;
/** An instance that has not reported for this long is taken to be lost. */
const LOST_AFTER = 5_000;
const LOSS_REMEMBERED = 300_000;

export const READ_RESULTS = ['memory', 'redis', 'database', 'stale', 'filtered', 'unavailable'] as const;

/** Reads, by what answered them. */
export type Reads = Record<(typeof READ_RESULTS)[number], number>;

/** One second: the reads of all caches, and how many queries went to Postgres. */
export interface Sample extends Reads {
  /** Seconds since 1970, by Postgres's clock. */
  at: number;
  /** Made by the caches' loaders. */
  queries: number;
  /** The library's other statements: mostly polls of the change feed. */
  otherQueries: number;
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
  /** Reads per second of each cache that was read. An instance of an earlier release does not report it. */
  readsByCache?: Record<string, Reads>;
  entries: number;
  memoryBytes: number;
}

/** An instance that stopped reporting without having shut down. */
export interface LostInstance {
  name: string;
  /** Milliseconds. */
  silentFor: number;
}

interface Report extends Instance {
  reportedAt: number;
  hasShutDown: boolean;
}

interface Board {
  instances: Instance[];
  lostInstances: LostInstance[];
  history: Sample[];
}

// KEYS: the instances, scored by when they reported; and a ring of samples, each the sum of the fleet's.
const POST = new Script(`
  local instances, history, now = KEYS[1], KEYS[2], tonumber(ARGV[1])
  redis.call('ZREM', instances, ARGV[2])
  redis.call('ZADD', instances, now, ARGV[3])
  redis.call('ZREMRANGEBYSCORE', instances, '-inf', now - ${LOSS_REMEMBERED})
  redis.call('PEXPIRE', instances, ${LOSS_REMEMBERED})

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

/**
 * Where instances tell each other how they are: two keys in Redis, whatever the size of the fleet.
 * It is not in Postgres, because it is needed most while Postgres is out of reach.
 */
export class FleetBoard {
  private posted = '';

  constructor(private readonly redis: RedisStore) {}

  async post(
    instance: Instance,
    samples: readonly Sample[],
    now: number,
    hasShutDown: boolean,
  ): Promise<void> {
    const report: Report = { ...instance, reportedAt: now, hasShutDown };
    const args = [now, this.posted, (this.posted = JSON.stringify(report)), JSON.stringify(samples)];
    await this.redis.attempt('background', (client) => POST.run(client, this.keys, args));
  }

  /** All but the instance `ownId`. `undefined` without Redis. */
  async read(now: number, ownId: string): Promise<Board | undefined> {
    // A Redis that takes no writes holds only old reports, which would make every instance look lost.
    if (this.redis.refusesWrites !== undefined) return undefined;
    const [instances, history] = this.keys;
    const reply = await this.redis.attempt('background', (client) =>
      Promise.all([client.zrangebyscore(instances, now - LOSS_REMEMBERED, '+inf'), client.hvals(history)]),
    );
    if (!reply) return undefined;
    // After a post that was lost, an instance has two reports, of which the later comes last.
    const byId = new Map(reply[0].map((text) => JSON.parse(text) as Report).map((one) => [one.id, one]));
    const board: Board = {
      instances: [],
      lostInstances: [],
      history: reply[1].map((text) => JSON.parse(text) as Sample),
    };
    for (const { reportedAt, hasShutDown, ...instance } of byId.values()) {
      if (hasShutDown || instance.id === ownId) continue;
      const silentFor = Math.round(now - reportedAt);
      if (silentFor > LOST_AFTER) board.lostInstances.push({ name: instance.name, silentFor });
      else board.instances.push(instance);
    }
    return board;
  }

  private get keys(): [string, string] {
    const base = this.redis.key('fleet');
    return [`${base}:reports`, `${base}:samples`];
  }
}
