// Plain JavaScript with no dependencies, because it runs before `npm install`.
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Package managers keep some programs off the PATH. */
const FOLDERS = [
  ...(process.env.PATH ?? '').split(delimiter),
  ...newestFirst('/usr/lib/postgresql').map((folder) => join(folder, 'bin')),
  '/opt/homebrew/opt/postgresql@17/bin',
  '/usr/local/opt/postgresql@17/bin',
  '/usr/sbin',
  '/Applications/Google Chrome.app/Contents/MacOS',
];

/** @type {Record<string, string[]>} */
const OTHER_NAMES = { chromium: ['google-chrome', 'Google Chrome', 'chromium-browser'] };

/** @param {string} name */
export function locateProgram(name) {
  return [name, ...(OTHER_NAMES[name] ?? [])]
    .flatMap((file) => FOLDERS.map((folder) => join(folder, file)))
    .find((path) => existsSync(path));
}

/** @param {string} name */
export function findProgram(name) {
  const path = locateProgram(name);
  if (!path)
    throw new Error(`${name} is not installed. Run \`npm test\`, which installs it, or put it on the PATH.`);
  return path;
}

/** @param {string} parent */
function newestFirst(parent) {
  const versions = existsSync(parent) ? readdirSync(parent) : [];
  return versions.toSorted((a, b) => Number(b) - Number(a)).map((version) => join(parent, version));
}
