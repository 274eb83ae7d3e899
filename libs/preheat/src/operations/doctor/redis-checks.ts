import bytes from 'bytes';
import { Cluster, type Redis } from 'ioredis';
import { messageOf } from '../../errors.js';
import type { RedisStore } from '../../stores/redis.js';
import { type Finding, findingsOf } from './finding.js';

const SET_POLICY = 'maxmemory-policy allkeys-lru';

/** Enough keys to fall on every shard. */
const PROBES = 32;

export async function checkRedis(redis: RedisStore): Promise<Finding[]> {
  const { ok, skipped, fault } = findingsOf('redis');
  if (redis.state === 'off') return [skipped('There is no Redis, so each instance caches by itself.')];
  const reports = await redis.attempt('background', async (client) => {
    await Promise.all(
      Array.from({ length: PROBES }, (_, index) => client.exists(redis.key(`probe:${index}`))),
    );
    return Promise.all((client instanceof Cluster ? client.nodes('master') : [client]).map(reportOf));
  });
  if (redis.refusesWrites?.includes('MOVED'))
    return [fault('Redis is one shard of a Cluster.', 'Begin its URL with redis+cluster://.')];
  if (!reports) {
    const reason = redis.failure ?? redis.refusesWrites;
    return [
      fault(
        `Redis is out of reach${reason ? `: ${reason}` : '.'}`,
        'See that it runs, and check the address, password, database and TLS in its URL.',
      ),
    ];
  }
  const servers = reports.map(
    (report) => (name: string) => new RegExp(`^${name}:(.*)$`, 'm').exec(report)?.[1],
  );
  const name = ['Redis', servers[0]?.('redis_version')].join(' ').trim();
  const shards =
    servers.length > 1
      ? ` on ${servers.length} shards`
      : redis.enforcesSlots
        ? ', and enforces hash slots'
        : '';
  const connection = servers.some((field) => field('role') === 'slave')
    ? fault('Redis is a replica, which takes no writes.', 'Connect to the primary, or through Sentinel.')
    : redis.refusesWrites
      ? fault(
          `Redis refuses our calls: ${redis.refusesWrites}`,
          'Give it room, and let its user run scripts that write.',
        )
      : ok(`${name} answers${shards}.`);
  const evictions = servers.map((field) =>
    judgeEviction(Number(field('maxmemory')), field('maxmemory_policy')),
  );
  return [connection, ...new Map(evictions.map((finding) => [finding.message, finding])).values()];
}

/** By INFO, since hosted servers often refuse CONFIG. An ACL may refuse INFO too. */
function reportOf(server: Redis): Promise<string> {
  return server.info().catch((error: unknown) => {
    if (messageOf(error).includes('NOPERM')) return '';
    throw error;
  });
}

/** Every key of ours expires, so the volatile policies do as well as the others. */
function judgeEviction(limit: number, policy: string | undefined): Finding {
  const { ok, skipped, warning, fault } = findingsOf('eviction');
  if (policy === undefined) return skipped('This Redis does not tell its eviction policy.');
  if (!limit) {
    return warning(
      'Redis has no memory limit, so it can grow until the system ends it.',
      `Set maxmemory, and ${SET_POLICY}.`,
    );
  }
  if (policy === 'noeviction')
    return fault(
      `With the policy noeviction, Redis refuses new entries at ${bytes(limit)}.`,
      `Set ${SET_POLICY}.`,
    );
  return ok(`Redis evicts by ${policy} at ${bytes(limit)}.`);
}
