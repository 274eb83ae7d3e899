import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const CODE = /\.([cm]?[jt]sx?|json|sql|wasm|node)$/;
/** They say which packages are installed. The last three are there even if the lock file was not deployed. */
const LOCK_FILES = [
  'package-lock.json',
  'pnpm-lock.yaml',
  'yarn.lock',
  'node_modules/.package-lock.json',
  'node_modules/.pnpm/lock.yaml',
  'node_modules/.yarn-integrity',
];
/** The kernel's, for an application that was copied to `/`. */
const NOT_FILES = new Set(['/proc', '/sys', '/dev']);
const MOST_ENTRIES = 100_000;
const MOST_BYTES = 512 * 1024 * 1024;

export class TooMuchCodeError extends Error {}

export function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

/** Hashes the code under `root`, the versions of its packages, and the code of those that are linked, as in a workspace. */
export function hashCode(root: string): string {
  const hash = createHash('sha1');
  const seen = new Set(NOT_FILES);
  let [entries, bytes] = [0, 0];

  /** `name` is the same wherever the application is installed. */
  function addFile(path: string, name: string): void {
    const stats = ifReadable(() => statSync(path));
    if (!stats?.isFile()) return;
    if ((bytes += stats.size) > MOST_BYTES) throw new TooMuchCodeError();
    hash.update(`\0${name}\0`).update(ifReadable(() => readFileSync(path)) ?? '');
  }

  function addFolder(path: string, name: string): void {
    const folder = ifReadable(() => realpathSync.native(path));
    if (folder === undefined || seen.has(folder)) return;
    seen.add(folder);
    for (const item of itemsOf(folder)) {
      if (++entries > MOST_ENTRIES) throw new TooMuchCodeError();
      const place = [join(folder, item.name), `${name}/${item.name}`] as const;
      if (item.name === 'node_modules') addLinkedPackages(...place);
      else {
        if (!item.isDirectory() && CODE.test(item.name)) addFile(...place);
        if (!item.isFile()) addFolder(...place);
      }
    }
  }

  /** An installed package changes only with the lock file, but one that is linked changes with any commit. */
  function addLinkedPackages(folder: string, name: string): void {
    for (const item of itemsOf(folder)) {
      const place = [join(folder, item.name), `${name}/${item.name}`] as const;
      const target = item.isSymbolicLink() ? ifReadable(() => realpathSync.native(place[0])) : undefined;
      if (item.name.startsWith('@')) addLinkedPackages(...place);
      else if (target?.split(sep).includes('node_modules') === false) addFolder(...place);
    }
  }

  addFolder(root, '');
  for (const folder of ancestorsOf(root)) {
    for (const name of LOCK_FILES) addFile(join(folder, name), name);
    addLinkedPackages(join(folder, 'node_modules'), '');
  }
  return hash.digest('hex');
}

const itemsOf = (folder: string) =>
  (ifReadable(() => readdirSync(folder, { withFileTypes: true })) ?? [])
    .filter(({ name }) => !name.startsWith('.'))
    .sort((a, b) => (a.name < b.name ? -1 : 1));

/** What this process cannot read, it cannot run. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP'].includes(code ?? '')) return undefined;
    throw error;
  }
}
