import { execFile } from 'node:child_process';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PROJECT_ROOT, temporaryFolder } from './folders.js';

async function npm(cwd: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)('npm', [...args, '--loglevel=error'], { cwd })).stdout.trim();
}

/** Installs what `npm pack` makes in an empty folder outside the checkout, and returns the folder. */
export async function installPackage(): Promise<string> {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  await npm(PROJECT_ROOT, 'pack', '--foreground-scripts=false', '--pack-destination', folder);
  await installTarball(folder);
  return folder;
}

/** Turns a folder from `installPackage` into a copy of an example. Only what the example adds is installed. */
export async function installExample(name: string, folder: string): Promise<void> {
  for (const part of ['package.json', 'tsconfig.json', 'src']) {
    cpSync(join(PROJECT_ROOT, 'examples', name, part), join(folder, part), { recursive: true });
  }
  await installTarball(folder);
}

async function installTarball(folder: string): Promise<void> {
  const tarball = readdirSync(folder).find((file) => file.endsWith('.tgz'));
  await npm(
    folder,
    'install',
    `./${tarball}`,
    '--include=dev',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
  );
}
