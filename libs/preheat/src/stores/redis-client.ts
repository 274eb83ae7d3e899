import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { SetupError } from '../errors.js';

export type RedisClient = Redis | Cluster;

const URL_FORM =
  /^redis(?<secure>s)?(?:\+(?<mode>sentinel|cluster))?:\/\/(?:(?<username>[^:@/]*)(?::(?<password>.*))?@)?(?<hosts>[^/?@]+)(?<path>\/[^?]*)?(?:\?(?<query>.*))?$/;

const URL_HELP =
  'The Redis URL must look like redis://:password@host:6379/0, ' +
  'redis+sentinel://:password@host1:26379,host2:26379/primary-name or ' +
  'redis+cluster://:password@host1:6379,host2:6379, with rediss in place of redis for TLS.';

/** A server that hangs keeps its sockets open, so silence is the only sign of it. */
const SILENCE = 3_000;
const retrySoon = (attempt: number) => Math.min(attempt * 50, 500);

/** By default ioredis queues and replays commands while offline; a cache would rather hear "no" at once. */
const FAIL_FAST = {
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  connectTimeout: SILENCE,
  socketTimeout: SILENCE,
  disconnectTimeout: 100,
  protocol: 2,
} satisfies RedisOptions;

/** Makes a client, not yet connected, for one server, Sentinel or Cluster. */
export function createRedisClient(url: string, tlsOptions?: ConnectionOptions): RedisClient {
  const { mode, nodes, path, query, secure, login } = parse(url);
  const ca = query.get('ca');
  const tls = secure ? { ...(ca && { ca: readFileSync(ca) }), ...tlsOptions } : undefined;
  const common = { ...FAIL_FAST, ...login, tls };
  const lazy = { lazyConnect: true, enableOfflineQueue: false };

  if (mode === 'cluster') {
    return new Cluster(nodes, {
      ...lazy,
      redisOptions: common,
      clusterRetryStrategy: retrySoon,
      slotsRefreshInterval: 2_000,
      // Certificates name hosts, so the names must reach TLS unresolved.
      dnsLookup: (host, done) => done(null, host),
    });
  }

  const db = Number((mode === 'sentinel' ? path[1] : path[0]) ?? 0);
  if (!Number.isInteger(db) || (mode === 'sentinel' ? !path[0] : nodes.length > 1))
    throw new SetupError(URL_HELP);
  const single = { ...common, ...lazy, db, retryStrategy: retrySoon };
  if (mode !== 'sentinel') return new Redis({ ...single, ...nodes[0] });

  return new Redis({
    ...single,
    sentinels: nodes,
    name: path[0],
    sentinelUsername: query.get('sentinelUsername') ?? undefined,
    sentinelPassword: query.get('sentinelPassword') ?? login.password,
    sentinelTLS: tls,
    enableTLSForSentinelMode: secure,
    sentinelRetryStrategy: retrySoon,
    sentinelCommandTimeout: 1_000,
    failoverDetector: true,
    // A primary that was demoted while we were connected refuses writes.
    reconnectOnError: (error) => error.message.includes('READONLY'),
  });
}

function parse(url: string) {
  const parts = URL_FORM.exec(url)?.groups;
  if (!parts?.hosts) throw new SetupError(URL_HELP);
  try {
    const nodes = parts.hosts.split(',').map((address) => {
      const { hostname, port } = new URL(`redis://${address}`);
      return {
        host: hostname.replace(/^\[|\]$/g, ''),
        port: Number(port || (parts.mode === 'sentinel' ? 26379 : 6379)),
      };
    });
    return {
      mode: parts.mode,
      secure: parts.secure !== undefined,
      nodes,
      path: (parts.path ?? '').split('/').filter(Boolean).map(decodeURIComponent),
      query: new URLSearchParams(parts.query),
      login: {
        username: decodeURIComponent(parts.username ?? '') || undefined,
        password: decodeURIComponent(parts.password ?? '') || undefined,
      },
    };
  } catch {
    // The cause would quote the URL, password and all.
    throw new SetupError(URL_HELP);
  }
}
