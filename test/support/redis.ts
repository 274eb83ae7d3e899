import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findProgram } from '../../scripts/programs.js';
import { temporaryFolder } from './folders.js';
import { freePort } from './ports.js';
import { Program } from './program.js';

export interface RedisSecurity {
  password?: string;
  /** Speak only TLS, with a self-signed certificate that the URL names as `ca`. */
  tls?: boolean;
}

export interface RedisOptions extends RedisSecurity {
  /** More lines for redis.conf. */
  config?: string[];
  sentinel?: boolean;
}

export class RedisServer extends Program {
  readonly url: string;

  constructor(
    readonly port: number,
    /** Where `SAVE` writes `dump.rdb`, which a restart loads. */
    readonly folder: string,
    private readonly settings: RedisOptions,
  ) {
    const args = [join(folder, 'redis.conf'), ...(settings.sentinel ? ['--sentinel'] : [])];
    super(findProgram('redis-server'), args, { cwd: folder });
    this.url = redisUrl([port], settings);
  }

  /** One command on a connection of its own: `redis.command('FLUSHALL')`. */
  async command(name: string, ...args: (string | number | Buffer)[]): Promise<unknown> {
    const client = new Redis(this.port, '127.0.0.1', {
      password: this.settings.password,
      tls: this.settings.tls ? { ca: readFileSync(certificate().path) } : undefined,
      retryStrategy: null,
      enableReadyCheck: false,
      disconnectTimeout: 0,
    });
    client.on('error', () => {}); // The command rejects too.
    try {
      return await client.call(name, ...args);
    } finally {
      client.disconnect();
    }
  }

  protected override async answers(): Promise<boolean> {
    return (await this.command('PING')) === 'PONG';
  }
}

/** A private Redis that saves nothing unasked. */
export async function startRedis(options: RedisOptions = {}): Promise<RedisServer> {
  const [port, folder] = [await freePort(), temporaryFolder()];
  const { password, tls, sentinel, config = [] } = options;
  const lines = [
    'bind 127.0.0.1',
    ...(tls ? tlsConfig(port) : [`port ${port}`]),
    ...(password ? [`requirepass "${password}"`, `masterauth "${password}"`] : []),
    ...(sentinel ? [] : ['save ""', 'repl-diskless-sync-delay 0']),
    ...config,
  ];
  writeFileSync(join(folder, 'redis.conf'), lines.join('\n'));
  return new RedisServer(port, folder, options).ready();
}

/** A REDIS_URL for one server or, with `group`, for several. */
export function redisUrl(
  ports: readonly number[],
  { password, tls }: RedisSecurity,
  group?: { kind: 'cluster' } | { kind: 'sentinel'; name: string },
): string {
  const scheme = `${tls ? 'rediss' : 'redis'}${group ? `+${group.kind}` : ''}`;
  const login = password ? `:${encodeURIComponent(password)}@` : '';
  const hosts = ports.map((port) => `127.0.0.1:${port}`).join(',');
  const path = group?.kind === 'sentinel' ? `/${group.name}` : '';
  const query = new URLSearchParams(tls ? { ca: certificate().path } : {});
  if (password && group?.kind === 'sentinel') query.set('sentinelPassword', password);
  return `${scheme}://${login}${hosts}${path}${query.size > 0 ? `?${query.toString()}` : ''}`;
}

function tlsConfig(port: number): string[] {
  const { path, keyPath } = certificate();
  const files = [`tls-cert-file ${path}`, `tls-key-file ${keyPath}`, `tls-ca-cert-file ${path}`];
  return [
    'port 0',
    `tls-port ${port}`,
    ...files,
    'tls-auth-clients no',
    'tls-replication yes',
    'tls-cluster yes',
  ];
}

let issued: { path: string; keyPath: string } | undefined;

/** One for all servers, so that they trust each other. */
function certificate(): { path: string; keyPath: string } {
  if (issued) return issued;
  const folder = temporaryFolder();
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -keyout key.pem -out ca.pem';
  const names = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  execFileSync(findProgram('openssl'), [...request.split(' '), ...names], { cwd: folder, stdio: 'pipe' });
  return (issued = { path: join(folder, 'ca.pem'), keyPath: join(folder, 'key.pem') });
}
