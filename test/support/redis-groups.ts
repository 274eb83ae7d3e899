import { eventually } from './eventually.js';
import { type RedisSecurity, type RedisServer, redisUrl, startRedis } from './redis.js';

const NAME = 'preheat';
const SLOTS = 16_384;
/** How long a silent server has before the others give it up. */
const DOWN_AFTER_MS = 1_000;

export interface RedisGroup {
  /** The REDIS_URL of the whole group. */
  url: string;
  /** The servers that hold data, those that start as primaries first. */
  servers: RedisServer[];
  stop(): Promise<void>;
}

const three = <T>(start: (index: number) => Promise<T>) => Promise.all([start(0), start(1), start(2)]);

/** A primary, its replica and three sentinels, ready to fail over. */
export async function startRedisSentinel(security: RedisSecurity = {}) {
  const first = await startRedis(security);
  const replica = await startRedis({ ...security, config: [`replicaof 127.0.0.1 ${first.port}`] });
  await inSync(replica);

  const config = [
    `sentinel monitor ${NAME} 127.0.0.1 ${first.port} 2`,
    `sentinel down-after-milliseconds ${NAME} ${DOWN_AFTER_MS}`,
    `sentinel failover-timeout ${NAME} 2000`,
    ...(security.password ? [`sentinel auth-pass ${NAME} "${security.password}"`] : []),
  ];
  const sentinels = await three(() => startRedis({ ...security, config, sentinel: true }));
  for (const sentinel of sentinels) await reports(sentinel, ['INFO'], 'slaves=1,sentinels=3');

  const servers = [first, replica];
  return {
    url: redisUrl(portsOf(sentinels), security, { kind: 'sentinel', name: NAME }),
    servers,
    sentinels,
    /** The server that the sentinels name as primary now. */
    async primary(): Promise<RedisServer> {
      const [, port] = (await sentinels[0].command('SENTINEL', 'get-master-addr-by-name', NAME)) as string[];
      return Number(port) === first.port ? first : replica;
    },
    stop: () => killAll([...sentinels, ...servers]),
  };
}

/** Three shards. With `replicas`, each has one that takes over when its primary is lost. */
export async function startRedisCluster({
  replicas = false,
  ...security
}: RedisSecurity & { replicas?: boolean } = {}): Promise<RedisGroup> {
  const config = ['cluster-enabled yes', `cluster-node-timeout ${DOWN_AFTER_MS}`];
  const start = () => startRedis({ ...security, config });
  const [shards, spares] = await Promise.all([three(start), replicas ? three(start) : []]);
  const servers = [...shards, ...spares];

  for (const [index, shard] of shards.entries()) {
    const slots = Array.from({ length: SLOTS }, (_, slot) => slot);
    const share = slots.filter((slot) => Math.floor((slot * shards.length) / SLOTS) === index);
    await shard.command('CLUSTER', 'ADDSLOTS', ...share);
    await shard.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
  }
  for (const server of servers.slice(1)) await server.command('CLUSTER', 'MEET', '127.0.0.1', shards[0].port);
  for (const server of servers) await reports(server, ['CLUSTER', 'INFO'], 'cluster_state:ok');

  for (const [index, spare] of spares.entries()) {
    await spare.command('CLUSTER', 'REPLICATE', String(await shards[index]?.command('CLUSTER', 'MYID')));
  }
  await Promise.all(spares.map(inSync));
  // A shard votes only for a replica that it has heard of.
  for (const shard of shards) await reports(shard, ['CLUSTER', 'NODES'], `(slave[^]*){${spares.length}}`);

  return {
    url: redisUrl(portsOf(shards), security, { kind: 'cluster' }),
    servers,
    stop: () => killAll(servers),
  };
}

function inSync(replica: RedisServer): Promise<void> {
  return reports(replica, ['INFO', 'replication'], 'master_link_status:up');
}

function reports(
  server: RedisServer,
  [name, ...args]: [string, ...string[]],
  pattern: string,
): Promise<void> {
  return eventually(async () => {
    const reply = String(await server.command(name, ...args));
    if (!new RegExp(pattern).test(reply)) throw new Error(`Redis does not report ${pattern}:\n${reply}`);
  });
}

function portsOf(servers: readonly RedisServer[]): number[] {
  return servers.map(({ port }) => port);
}

/** Asked politely, a primary would wait for a replica that has gone. */
async function killAll(servers: readonly RedisServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.kill()));
}
