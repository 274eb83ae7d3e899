import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PROJECT_ROOT, temporaryFolder } from './folders.js';

async function npm(cwd: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)('npm', [...args, '--loglevel=error'], { cwd })).stdout.trim();
}

/**
 * Installs what `npm pack` makes, as a user would, and returns the folder. That is a new one, or a copy of
 * an app outside the checkout, whose own dependencies are installed too.
 */
export async function installPackage(folder = temporaryFolder()): Promise<string> {
  const manifest = join(folder, 'package.json');
  if (!existsSync(manifest)) writeFileSync(manifest, '{ "private": true }');

  const tarball = await npm(PROJECT_ROOT, 'pack', '--foreground-scripts=false', '--pack-destination', folder);
  await npm(folder, 'install', `./${tarball}`, '--prefer-offline', '--no-audit', '--no-fund');
  return folder;
}
