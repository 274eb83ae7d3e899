// Compiles the library and then the service, and copies their assets. What has not changed is skipped.
import { chmodSync, cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { filesIn } from './files.js';
import { run } from './run.js';

const PROJECTS = [
  {
    name: 'library',
    folder: 'libs/preheat',
    // The dashboard's page becomes one of its modules.
    first: { script: 'scripts/build-dashboard.js', sources: 'libs/preheat/dashboard' },
    outputs: { 'libs/preheat/src': 'libs/preheat/dist/esm' },
  },
  {
    name: 'service',
    folder: '.',
    outputs: { apps: 'dist/apps', migrations: 'dist/migrations' },
  },
];

// Each project adds its sources to this, so a change in the library rebuilds the service too.
const inputs = ['package-lock.json', 'tsconfig.json', 'libs/preheat/tsconfig.json'];

for (const { name, folder, first, outputs } of PROJECTS) {
  inputs.push(...Object.keys(outputs).flatMap(sourcesIn));
  if (first) inputs.push(first.script, ...sourcesIn(first.sources));
  const stamp = inputs.map((path) => `${path} ${statSync(path).mtimeMs}`).join('\n');
  const stampFile = join(folder, 'dist/.built-from');
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) continue;

  console.error(`Building the ${name}.`);
  rmSync(stampFile, { force: true });
  if (first) run(process.execPath, [first.script]);
  run(process.execPath, ['node_modules/typescript/bin/tsc', '--project', folder]);
  for (const [from, to] of Object.entries(outputs)) {
    copyAssets(from, to);
    removeOrphans(from, to);
  }
  const { bin = {} } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  for (const command of Object.values(bin)) chmodSync(join(folder, command), 0o755);
  writeFileSync(stampFile, stamp);
}

/** @param {string} folder */
function sourcesIn(folder) {
  return filesIn(folder).filter((path) => !/(spec|\.built)\.ts$/.test(path));
}

/** @param {string} from @param {string} to */
function copyAssets(from, to) {
  for (const asset of sourcesIn(from).filter((path) => !path.endsWith('.ts'))) {
    cpSync(asset, join(to, relative(from, asset)));
  }
}

/**
 * The compiler leaves behind what it made from files that are gone.
 * @param {string} from @param {string} to
 */
function removeOrphans(from, to) {
  for (const built of filesIn(to)) {
    const source = join(from, relative(to, built));
    if (!existsSync(source) && !existsSync(source.replace(/\.(js|d\.ts)$/, '.ts'))) rmSync(built);
  }
}
