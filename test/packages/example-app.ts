import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, freePort, Program, PROJECT_ROOT, run, temporaryFolder } from '../support/index.js';

/** A copy of one of the examples, outside the checkout. */
export class ExampleApp {
  readonly folder = temporaryFolder();

  constructor(name: string) {
    const isBuilt = (path: string) => /\/(node_modules|dist|package-lock\.json)$/.test(path);
    cpSync(join(PROJECT_ROOT, 'examples', name), this.folder, {
      recursive: true,
      filter: (path) => !isBuilt(path),
    });
  }

  read(file: string): string {
    return readFileSync(join(this.folder, file), 'utf8');
  }

  write(file: string, content: string | object): void {
    writeFileSync(join(this.folder, file), typeof content === 'string' ? content : JSON.stringify(content));
  }

  script(name: string, ...args: string[]): Promise<string> {
    return run(this.folder, 'npm', 'run', '--silent', name, '--', ...args);
  }

  node(...args: string[]): Promise<string> {
    return run(this.folder, process.execPath, ...args);
  }

  /** Resolves once the port answers, ready or not. */
  async start(env: Record<string, string>, main = 'dist/main.js') {
    const port = await freePort();
    const program = new Program(process.execPath, [main], {
      cwd: this.folder,
      env: { ...env, PORT: String(port) },
    });
    const get = (path: string, init?: RequestInit) => fetch(`http://127.0.0.1:${port}/${path}`, init);
    await eventually(() => get('').then(Boolean), { timeoutMs: 40_000 }).catch(async () => {
      await program.stop();
      throw new Error(`The example did not start:\n${program.logs}`);
    });
    return { program, get, json: async (path: string) => (await get(path)).json() };
  }
}
