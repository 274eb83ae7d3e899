import { type RedisStore, Script } from '../../stores/redis.js';
import { LOSS_REMEMBERED, Peers } from './peers.js';

/** Seconds. */
export const HISTORY_LENGTH = 180;

export const READ_RESULTS = [
  'memory',
  'redis',
  'database',
  'stale',
  'filtered',
  'bypassed',
  'unavailable',
] as const;

/** Reads, by what answered them. */
export type Reads = Record<(typeof READ_RESULTS)[number], number>;

/** One second: the reads of all caches, and how many queries went to Postgres. */
export interface Sample extends Reads {
  /** Seconds since 1970, by Postgres's clock. */
  at: number;
  /** Made by the caches' loaders, and the application's reads that cached queries passed on. */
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
  /** Reads per second of each cache that was read.  */
  readsByCache: Record<string, Reads>;
  entries: number;
  memoryBytes: number;
  /** The most memory that sales may take. */
  pinnableBytes?: number;
}

/** An instance that stopped reporting without having shut down. */
export interface LostInstance {
  name: string;
  /** Milliseconds. */
  silentFor: number;
}

export interface Report extends Instance {
  reportedAt: number;
  hasShutDown: boolean;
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
  readonly peers = new Peers();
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

  /** Brings `peers` up to date with all but the instance `ownId`. False without Redis. */
  async listen(now: number, ownId: string): Promise<boolean> {
    const [key] = this.keys;
    // A Redis that takes no writes holds only old reports, which would make every instance look lost.
    const texts =
      this.redis.refusesWrites === undefined &&
      (await this.redis.attempt('background', (client) =>
        client.zrangebyscore(key, now - LOSS_REMEMBERED, '+inf'),
      ));
    if (!texts) {
      this.peers.noteInterruption();
      return false;
    }
    const reports = texts.map((text) => JSON.parse(text) as Report).filter(({ id }) => id !== ownId);
    // Put back, for the instances that start later.
    const forgotten = this.peers.hear(reports, now).flatMap((one) => [one.reportedAt, JSON.stringify(one)]);
    if (forgotten.length > 0)
      await this.redis.attempt('background', (client) => client.zadd(key, ...forgotten));
    return true;
  }

  /** The fleet's, in no order. `undefined` without Redis. */
  async history(): Promise<Sample[] | undefined> {
    const texts = await this.redis.attempt('background', (client) => client.hvals(this.keys[1]));
    return texts?.map((text) => JSON.parse(text) as Sample);
  }

  private get keys(): [string, string] {
    const base = this.redis.key('fleet');
    return [`${base}:reports`, `${base}:samples`];
  }
}
