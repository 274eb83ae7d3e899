import { Logger } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ancestorsOf, hashCode, TooMuchCodeError } from './code-hash.js';

/** The folders that the application is installed in. Each is hashed when first wanted. */
const roots = new Map<string, string | undefined>();

/** Call it in a decorator factory, with that factory, so that the code around its caller counts as the release. */
export function noteApplicationCode(factory: (...args: never[]) => unknown): void {
  const file = callerOf(factory);
  if (file === undefined || !existsSync(file)) return;
  const root = rootOf(file);
  if (!roots.has(root)) roots.set(root, undefined);
}

/** A hash of the code that a loader may call, which is the same on all instances of one release. */
export function releaseFingerprint(): string {
  for (const [root, hash] of roots) roots.set(root, hash ?? fingerprintOf(root));
  return [...new Set(roots.values() as Iterable<string>)].sort().join();
}

function fingerprintOf(root: string): string {
  try {
    return hashCode(root);
  } catch (error) {
    if (!(error instanceof TooMuchCodeError)) throw error;
    new Logger('Preheat').warn(
      `${root} holds too many files to tell one release from another, so caches with no \`shape\` share nothing ` +
        'through Redis. Give them a shape, or run the application from a folder of its own.',
    );
    return randomUUID();
  }
}

/**
 * No folder's name tells where a build begins: `dist` may have been copied into the root, and a package.json may only
 * mark a folder's kind of module. So the root is where packages are installed, or else the widest folder that is known.
 */
function rootOf(file: string): string {
  const above = ancestorsOf(dirname(file));
  const packages = above.findIndex((folder) => basename(folder) === 'node_modules');
  const own = packages < 0 ? above : above.slice(0, packages);
  const has = (name: string) => (folder: string) => existsSync(join(folder, name));
  return (
    own.find(has('node_modules')) ??
    own.findLast(has('package.json')) ??
    own.find((folder) => process.argv[1]?.startsWith(folder + sep)) ??
    dirname(file)
  );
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
