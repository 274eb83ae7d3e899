import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PROJECT_ROOT, temporaryFolder } from './folders.js';

/** Runs a program to its end and gives all that it printed. If it fails, so does the test, with that output. */
export async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd, maxBuffer: Infinity });
  const { stdout, stderr } = await running.catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout + stderr;
}

/** The path of the tarball that `npm pack` makes of the service, or of the library. */
export async function pack(what: 'service' | 'library'): Promise<string> {
  const folder = temporaryFolder();
  const from = what === 'library' ? join(PROJECT_ROOT, 'libs/preheat') : PROJECT_ROOT;
  const quietly = ['--foreground-scripts=false', '--loglevel=error'];
  return join(folder, (await run(from, 'npm', 'pack', ...quietly, '--pack-destination', folder)).trim());
}

export function npmInstall(folder: string, ...packages: string[]): Promise<string> {
  return run(
    folder,
    'npm',
    'install',
    ...packages,
    '--include=dev',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
  );
}

/** Installs a tarball or a git URL in an empty folder outside the checkout, and returns the folder. */
export async function installPackage(source: string): Promise<string> {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  await npmInstall(folder, source);
  return folder;
}
