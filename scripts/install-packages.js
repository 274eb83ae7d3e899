// Installs the npm dependencies, here or in the named folder, unless they are newer than the lock file.
import { statSync } from 'node:fs';
import { run } from './run.js';

process.chdir(process.argv[2] ?? '.');
const installed = statSync('node_modules/.package-lock.json', { throwIfNoEntry: false });

if (!installed || installed.mtimeMs < statSync('package-lock.json').mtimeMs) {
  console.error('Installing the npm dependencies.');
  const quietly = ['--no-audit', '--no-fund', '--loglevel=error'];
  run('npm', ['install', '--include=dev', '--no-save', '--ignore-scripts', ...quietly]);
}
