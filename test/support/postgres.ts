import { execFile, execFileSync } from 'node:child_process';
import { chownSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../../scripts/programs.js';
import { createDatabase, type DatabaseOptions, query, type TestDatabase } from './database.js';
import { temporaryFolder } from './folders.js';
import { freePort } from './ports.js';
import { Program } from './program.js';

type Settings = Record<string, string | number>;

const FAST_AND_PRIVATE: Settings = {
  listen_addresses: '127.0.0.1',
  unix_socket_directories: '',
  max_connections: 300,
  dynamic_shared_memory_type: 'mmap', // in its own folder, so that a crash leaves nothing elsewhere
  fsync: 'off',
  full_page_writes: 'off',
};

export class PostgresServer extends Program {
  /** Its `postgres` database, as superuser. */
  readonly url: string;

  constructor(
    readonly port: number,
    readonly folder: string,
    settings: Settings = {},
  ) {
    const flags = Object.entries({ ...FAST_AND_PRIVATE, ...settings, port }).map(([k, v]) => `--${k}=${v}`);
    super(findProgram('postgres'), ['-D', folder, ...flags], { ...unprivileged(), cwd: folder });
    this.url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  }

  createDatabase(options?: DatabaseOptions): Promise<TestDatabase> {
    return createDatabase({ ...options, serverUrl: this.url });
  }

  /** A streaming copy of this server, read-only until `promote()`. */
  async startStandby(): Promise<PostgresServer> {
    const folder = unprivilegedFolder();
    const flags = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
    await runPostgresTool('pg_basebackup', [...flags, `--dbname=${this.url}`, `--pgdata=${folder}`]);
    return startPostgres({ folder });
  }

  async promote(): Promise<void> {
    await query(this.url, 'SELECT pg_promote()');
  }

  /** On SIGTERM Postgres would wait for its clients to leave. */
  override stop(signal: NodeJS.Signals = 'SIGINT'): Promise<number | null> {
    return super.stop(signal);
  }

  protected override async answers(): Promise<boolean> {
    return (await query(this.url, 'SELECT 1')).length === 1;
  }
}

/** A server of the caller's own, to break at will. Most tests need only `createDatabase()`. */
export async function startPostgres({
  settings,
  folder = unprivilegedFolder(),
}: { settings?: Settings; folder?: string } = {}): Promise<PostgresServer> {
  if (!existsSync(join(folder, 'PG_VERSION'))) {
    const flags = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync'];
    await runPostgresTool('initdb', [...flags, folder]);
  }
  return new PostgresServer(await freePort(), folder, settings).ready();
}

/** Runs `psql`, `pg_dump` or another of Postgres's programs, and returns its output. */
export async function runPostgresTool(name: string, args: readonly string[]): Promise<string> {
  const options = { ...unprivileged(), cwd: '/', maxBuffer: Infinity };
  return (await promisify(execFile)(findProgram(name), args, options)).stdout;
}

/** Postgres and PgBouncer refuse to run as root. */
export function unprivileged(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const idOf = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: idOf('-u'), gid: idOf('-g') };
}

/** A temporary folder that Postgres's programs may write to. */
export function unprivilegedFolder(): string {
  const folder = temporaryFolder();
  const owner = unprivileged();
  if (owner) chownSync(folder, owner.uid, owner.gid);
  return folder;
}
