import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findProgram } from '../../scripts/programs.js';
import { temporaryFolder } from './folders.js';
import { freePort } from './ports.js';
import { Program } from './program.js';

export class RedisServer extends Program {
  readonly url: string;

  constructor(
    readonly port: number,
    /** Where `SAVE` writes `dump.rdb`, which a restart loads. */
    readonly folder: string,
  ) {
    super(findProgram('redis-server'), [join(folder, 'redis.conf')], { cwd: folder });
    this.url = `redis://127.0.0.1:${port}`;
  }

  /** One command on a connection of its own: `redis.command('FLUSHALL')`. */
  async command(name: string, ...args: (string | number | Buffer)[]): Promise<unknown> {
    const client = new Redis(this.url, {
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

/** A private Redis that saves nothing unasked. `config` adds lines to its redis.conf. */
export async function startRedis({ config = [] }: { config?: string[] } = {}): Promise<RedisServer> {
  const [port, folder] = [await freePort(), temporaryFolder()];
  writeFileSync(
    join(folder, 'redis.conf'),
    ['bind 127.0.0.1', `port ${port}`, 'save ""', ...config].join('\n'),
  );
  return new RedisServer(port, folder).ready();
}
