import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isLocked, lockFolder } from './folder-lock.js';

/** Relative, because a socket's path is limited to about 100 bytes and the lock is one. */
export const DATA_FOLDER = '.preheat';

const POSTGRES = join(DATA_FOLDER, 'postgres');
const UNFINISHED = join(DATA_FOLDER, 'unfinished');
const TOKEN = join(DATA_FOLDER, 'admin-token');
const SERVICE = join(DATA_FOLDER, 'service.json');
const FILES_AT_ONCE = 64;

export interface RunningService {
  url: string;
  adminToken: string;
}

/** The service that holds the embedded database. While one does, other commands work through its routes. */
export async function findRunningService(): Promise<RunningService | undefined> {
  if (!existsSync(SERVICE) || !(await isLocked(DATA_FOLDER))) return undefined;
  return JSON.parse(readFileSync(SERVICE, 'utf8')) as RunningService;
}

/** The embedded database's folder, held by one process at a time. */
export class DataFolder {
  readonly postgresPath = resolve(POSTGRES);
  /** True until `markFinished()`. A first start that was cut short begins again. */
  readonly isNew = !DataFolder.hasDatabase();

  private constructor(private readonly unlock: () => void) {
    writeFileSync(join(DATA_FOLDER, '.gitignore'), '*\n');
    rmSync(SERVICE, { force: true });
    if (this.isNew) {
      writeFileSync(UNFINISHED, '');
      rmSync(POSTGRES, { recursive: true, force: true });
    }
  }

  static hasDatabase(): boolean {
    return existsSync(POSTGRES) && !existsSync(UNFINISHED);
  }

  static async claim(): Promise<DataFolder> {
    mkdirSync(DATA_FOLDER, { recursive: true, mode: 0o700 });
    const unlock = await lockFolder(DATA_FOLDER);
    if (unlock) return new DataFolder(unlock);

    const service = await findRunningService();
    const holder = service ? `the service at ${service.url}` : 'another preheat process';
    throw new Error(
      `The embedded database in ${resolve(DATA_FOLDER)} is in use by ${holder}. ` +
        'Stop that first, run in another folder, or set DATABASE_URL to a Postgres server that both can share.',
    );
  }

  /**
   * PGlite unpacks a new database without syncing it, so this does. The removal of `unfinished` is synced too:
   * if that file came back after a power cut, the next start would delete the database.
   */
  async markFinished(): Promise<void> {
    const files = readdirSync(DATA_FOLDER, { recursive: true, withFileTypes: true });
    const paths = files.filter((file) => !file.isSocket()).map((file) => join(file.parentPath, file.name));
    for (let at = 0; at < paths.length; at += FILES_AT_ONCE) {
      await Promise.all(paths.slice(at, at + FILES_AT_ONCE).map(sync));
    }
    rmSync(UNFINISHED);
    await Promise.all([DATA_FOLDER, '.'].map(sync));
  }

  /** Made once, so that it outlasts restarts. */
  adminToken(): string {
    const kept = existsSync(TOKEN) ? readFileSync(TOKEN, 'utf8').trim() : '';
    const token = kept || randomBytes(24).toString('hex');
    writeFileSync(TOKEN, `${token}\n`, { mode: 0o600 });
    return token;
  }

  advertise(service: RunningService): void {
    writeFileSync(SERVICE, JSON.stringify(service), { mode: 0o600 });
  }

  release(): void {
    rmSync(SERVICE, { force: true });
    this.unlock();
  }
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
