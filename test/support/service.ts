import { join } from 'node:path';
import { PROJECT_ROOT, temporaryFolder } from './folders.js';
import { freePort } from './ports.js';
import { Program } from './program.js';

export const ADMIN_TOKEN = 'a-token-for-the-tests-only';

export interface CommandOptions {
  /** The whole environment, apart from PATH: nothing of the developer's own leaks in. */
  env?: Record<string, string | undefined>;
  /** Where `.preheat/` goes. A new, empty folder by default. */
  cwd?: string;
  /** The `preheat` command to run. By default the one in dist/, so build first. */
  bin?: string;
}

export interface ServiceOptions extends CommandOptions {
  /** What follows `preheat serve`. */
  args?: readonly string[];
}

const BUILT_COMMAND = join(PROJECT_ROOT, 'dist/apps/catalog/src/main.js');

function commandLine(args: readonly string[], { env, cwd = temporaryFolder(), bin }: CommandOptions) {
  const options = { cwd, env: { PATH: process.env.PATH, ...env } };
  return [process.execPath, [bin ?? BUILT_COMMAND, ...args], options] as const;
}

/** A real `preheat serve` process. */
export class Service extends Program {
  readonly url: string;

  constructor(port: number, { args = [], env, ...options }: ServiceOptions) {
    const defaults = { PORT: String(port), ADMIN_TOKEN, DRAIN_TIME: '0s' };
    super(...commandLine(['serve', ...args], { ...options, env: { ...defaults, ...env } }));
    this.url = `http://127.0.0.1:${port}`;
  }

  fetch(path: string, init?: RequestInit): Promise<Response> {
    return fetch(this.url + path, init);
  }

  /** A request that carries the admin token, and `body` as JSON. */
  admin(method: string, path: string, body?: unknown): Promise<Response> {
    const headers = new Headers({ authorization: `Bearer ${ADMIN_TOKEN}` });
    if (body !== undefined) headers.set('content-type', 'application/json');
    return this.fetch(path, { method, headers, body: JSON.stringify(body) });
  }

  protected override async answers(): Promise<boolean> {
    const response = await this.fetch('/health/ready');
    await response.arrayBuffer();
    return response.ok;
  }
}

/** Starts `preheat serve` without waiting for it. With no DATABASE_URL it uses the embedded database. */
export async function spawnService(options: ServiceOptions = {}): Promise<Service> {
  return new Service(await freePort(), options);
}

/** Starts `preheat serve` and waits for its readiness probe. */
export async function startService(options?: ServiceOptions): Promise<Service> {
  return (await spawnService(options)).ready();
}

/** Runs `preheat` to its end. */
export async function runCommand(args: readonly string[], options: CommandOptions = {}) {
  const command = new Program(...commandLine(args, options));
  return { code: await command.exited(), output: command.logs };
}
