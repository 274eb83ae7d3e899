import { createHash, type Hash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const CODE = /\.([cm]?[jt]sx?|sql)$/;
const MANIFESTS = ['package.json', 'package-lock.json', 'pnpm-lock.yaml', 'yarn.lock'];

/** The folders that hold the application's caches. Each is hashed when first wanted. */
const folders = new Map<string, () => string>();

/** Call it in a decorator factory, with that factory, so that the code around its caller counts as the release. */
export function noteApplicationCode(factory: (...args: never[]) => unknown): void {
  const file = callerOf(factory);
  if (file === undefined || !existsSync(file)) return;
  const root = ancestorsOf(dirname(file)).find(isPackage) ?? dirname(file);
  const folder = join(root, relative(root, dirname(file)).split(sep)[0] ?? '');
  let hash: string | undefined;
  if (!folders.has(folder))
    folders.set(
      folder,
      () => (hash ??= addPackage(createHash('sha1'), root, folder, new Set([root])).digest('hex')),
    );
}

/**
 * A hash of the code that a loader may call, which is the same on all instances of one release. It covers the folder
 * that the caches were built into (`dist`, say), its package's manifests, and the workspace packages that it uses.
 */
export function releaseFingerprint(): string {
  return [...new Set([...folders.values()].map((hash) => hash()))].sort().join();
}

/** The file that runs, whatever a source map says. */
function callerOf(callee: (...args: never[]) => unknown): string | undefined {
  const prepare: unknown = Reflect.get(Error, 'prepareStackTrace');
  const trace: { stack?: string | null } = {};
  Error.prepareStackTrace = (_, [caller]) => caller?.getFileName();
  Error.captureStackTrace(trace, callee);
  const file = trace.stack ?? undefined;
  Reflect.set(Error, 'prepareStackTrace', prepare);
  return file?.startsWith('file:') ? fileURLToPath(file) : file;
}

const isPackage = (folder: string) =>
  ['package.json', 'node_modules'].some((name) => existsSync(join(folder, name)));

function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

function addPackage(hash: Hash, root: string, folder: string, seen: Set<string>): Hash {
  addFolder(hash, folder);
  const manifests = MANIFESTS.map((name) => join(root, name)).map((file) =>
    existsSync(file) ? readFileSync(file, 'utf8') : '',
  );
  hash.update(manifests.join('\0'));

  // An installed package changes only with the lock file, but one that is linked changes with any commit.
  const { dependencies = {} } = JSON.parse(manifests[0]?.trim() || '{}') as { dependencies?: object };
  for (const name of Object.keys(dependencies)) {
    const link = ancestorsOf(root)
      .map((above) => join(above, 'node_modules', name))
      .find(existsSync);
    const other = link && realpathSync(link);
    if (other && !other.split(sep).includes('node_modules') && !seen.has(other))
      addPackage(hash, other, other, seen.add(other));
  }
  return hash;
}

function addFolder(hash: Hash, folder: string): void {
  const items = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const item of items) {
    if (item.name.startsWith('.') || item.name === 'node_modules') continue;
    if (item.isDirectory()) addFolder(hash, join(folder, item.name));
    else if (CODE.test(item.name))
      hash.update(`\0${item.name}\0`).update(readFileSync(join(folder, item.name)));
  }
}
