// Compiles into dist/ and copies the pages' assets there, unless nothing has changed since the last build.
import {
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join, relative } from 'node:path';
import { run } from './run.js';

const SOURCE_FOLDERS = ['apps', 'libs', 'migrations'];
const STAMP = 'dist/.built-from';

const sources = SOURCE_FOLDERS.flatMap(filesIn).filter((path) => !path.endsWith('spec.ts'));
const stamp = [...sources, 'tsconfig.json', 'package-lock.json']
  .map((path) => `${path} ${statSync(path).mtimeMs}`)
  .join('\n');

if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== stamp) {
  console.error('Building.');
  rmSync(STAMP, { force: true });
  for (const asset of sources.filter((path) => !path.endsWith('.ts'))) cpSync(asset, join('dist', asset));
  run(process.execPath, ['node_modules/typescript/bin/tsc']);
  removeOrphans();
  chmodSync('dist/apps/catalog/src/main.js', 0o755);
  writeFileSync(STAMP, stamp);
}

/** The compiler leaves behind what it made from files that are gone. */
function removeOrphans() {
  for (const built of SOURCE_FOLDERS.flatMap((folder) => filesIn(join('dist', folder)))) {
    const source = relative('dist', built);
    if (!existsSync(source) && !existsSync(source.replace(/\.(js|d\.ts)$/, '.ts'))) rmSync(built);
  }
}

/** @param {string} folder */
function filesIn(folder) {
  if (!existsSync(folder)) return [];
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}
