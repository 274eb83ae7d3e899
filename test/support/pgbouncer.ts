import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../../scripts/programs.js';
import { query } from './database.js';
import { freePort, withPort } from './ports.js';
import { unprivileged, unprivilegedFolder } from './postgres.js';
import { Program } from './program.js';

export class PgBouncer extends Program {
  constructor(
    /** The database, by way of the pooler. */
    readonly url: string,
    folder: string,
  ) {
    super(findProgram('pgbouncer'), ['pgbouncer.ini'], { ...unprivileged(), cwd: folder });
  }

  /** Newer versions would wait for their clients to leave. */
  override stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    return super.stop(signal);
  }

  protected override async answers(): Promise<boolean> {
    return (await query(this.url, 'SELECT 1')).length === 1;
  }
}

/** A pooler in transaction mode, which takes its connections in turn so that session state soon shows. */
export async function startPgBouncer(databaseUrl: string, { poolSize = 10 } = {}): Promise<PgBouncer> {
  const [port, folder] = [await freePort(), unprivilegedFolder()];
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${new URL(databaseUrl).port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'server_round_robin = 1',
    `default_pool_size = ${poolSize}`,
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), `${lines.join('\n')}\n`);
  return new PgBouncer(withPort(databaseUrl, port), folder).ready();
}
