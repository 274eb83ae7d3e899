import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { SetupError } from '../errors.js';

export type RedisClient = Redis | Cluster;

const URL_FORM =
  /^redis(?<secure>s)?(?:\+(?<mode>sentinel|cluster))?:\/\/(?:(?<username>[^:@/]*)(?::(?<password>.*))?@)?(?<hosts>[^/?@]+)(?<path>\/[^?]*)?(?:\?(?<query>.*))?$/;

const URL_HELP =
  'The Redis URL must look like redis://:password@host:6379/0, ' +
  'redis+sentinel://:password@host1:26379,host2:26379/primary-name or ' +
  'redis+cluster://:password@host1:6379,host2:6379, with rediss in place of redis for TLS.';

const URL_PARAMETERS = ['db', 'family', 'ca', 'sentinelUsername', 'sentinelPassword'];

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
  // It needs INFO, which an ACL may forbid. A server that is still loading fails its calls instead.
  enableReadyCheck: false,
} satisfies RedisOptions;

/** Makes a client, not yet connected, for one server, Sentinel or Cluster. */
export function createRedisClient(url: string, tlsOptions?: ConnectionOptions): RedisClient {
  const { mode, nodes, path, query, secure, login } = parse(url);
  const unknown = [...query.keys()].find((name) => !URL_PARAMETERS.includes(name));
  if (unknown !== undefined) {
    throw new SetupError(
      `The Redis URL has the parameter "${unknown}". It takes only ${URL_PARAMETERS.join(', ')}.`,
    );
  }
  const ca = query.get('ca');
  const tls = secure ? { ...(ca && { ca: readFileSync(ca) }), ...tlsOptions } : undefined;
  const common = {
    ...FAIL_FAST,
    ...login,
    tls,
    ...(query.has('family') && { family: Number(query.get('family')) }),
  };
  const lazy = { lazyConnect: true, enableOfflineQueue: false };
  const db = databaseOf(mode === 'sentinel' ? path[1] : path[0], query.get('db'));

  if (mode === 'cluster') {
    if (db !== 0) throw new SetupError(`Redis Cluster has only database 0, but the URL names ${db}.`);
    return new Cluster(nodes, {
      ...lazy,
      redisOptions: common,
      clusterRetryStrategy: retrySoon,
      slotsRefreshInterval: 2_000,
      // Certificates name hosts, so the names must reach TLS unresolved.
      dnsLookup: (host, done) => done(null, host),
    }).on('+node', ({ options }: Redis) => (options.tls = tls && { ...serverNameOf(options.host), ...tls }));
  }

  if (mode === 'sentinel' ? !path[0] : nodes.length > 1) throw new SetupError(URL_HELP);
  const single = {
    ...common,
    ...lazy,
    db,
    retryStrategy: retrySoon,
    // A primary that was demoted while we were connected refuses writes. The address may lead to the new one.
    reconnectOnError: (error: Error) => error.message.includes('READONLY'),
  };
  if (mode !== 'sentinel') {
    return new Redis({ ...single, ...nodes[0], tls: tls && { ...serverNameOf(nodes[0]?.host), ...tls } });
  }

  return new Redis({
    ...single,
    sentinels: nodes,
    name: path[0],
    sentinelUsername: query.get('sentinelUsername') ?? undefined,
    sentinelPassword: query.get('sentinelPassword') ?? login.password,
    sentinelTLS: tls,
    enableTLSForSentinelMode: secure,
    // The one hook that sees the primary's address, which then goes to TLS as it is.
    natMap: (address) => {
      const at = address.lastIndexOf(':');
      const host = address.slice(0, at);
      return { host, port: Number(address.slice(at + 1)), ...serverNameOf(host) };
    },
    sentinelRetryStrategy: retrySoon,
    sentinelCommandTimeout: 1_000,
    failoverDetector: true,
  });
}

/** Hosted servers route by the name that TLS sends, and ioredis sends none by itself. */
const serverNameOf = (host = '') => (isIP(host) ? {} : { servername: host });

function databaseOf(inPath: string | undefined, inQuery: string | null): number {
  const given = inPath ?? inQuery ?? '0';
  if (!/^\d+$/.test(given)) throw new SetupError(URL_HELP);
  if (inQuery !== null && inQuery !== given)
    throw new SetupError('The Redis URL names two databases, in its path and in ?db=. Keep one.');
  return Number(given);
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
