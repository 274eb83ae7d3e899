import bytes from 'bytes';
import { Cluster } from 'ioredis';
import type { RedisStore } from '../stores/redis.js';
import { type Finding, findingsOf } from './finding.js';

const SET_POLICY = 'maxmemory-policy allkeys-lru';

/** By INFO, since hosted servers often refuse CONFIG. */
export async function checkRedis(redis: RedisStore): Promise<Finding[]> {
  const { ok, skipped, fault } = findingsOf('redis');
  if (redis.state === 'off') return [skipped('There is no Redis, so each instance caches by itself.')];
  const reports = await redis.attempt('background', (client) =>
    Promise.all((client instanceof Cluster ? client.nodes('master') : [client]).map((node) => node.info())),
  );
  if (!reports) {
    return [
      fault(
        `Redis is out of reach${redis.failure ? `: ${redis.failure}` : '.'}`,
        'See that it runs, and check the address, password and TLS in its URL.',
      ),
    ];
  }
  const servers = reports.map(
    (report) => (name: string) => new RegExp(`^${name}:(.*)$`, 'm').exec(report)?.[1],
  );
  const connection = servers.some((field) => field('role') === 'slave')
    ? fault('Redis is a replica, which takes no writes.', 'Connect to the primary, or through Sentinel.')
    : ok(
        `Redis ${servers[0]?.('redis_version')} answers${servers.length > 1 ? ` on ${servers.length} shards` : ''}.`,
      );
  const evictions = servers.map((field) =>
    judgeEviction(Number(field('maxmemory')), field('maxmemory_policy')),
  );
  return [connection, ...new Map(evictions.map((finding) => [finding.message, finding])).values()];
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
