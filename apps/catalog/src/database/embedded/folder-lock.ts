import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdir, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const PREFIX = 'lock-';
const ATTEMPTS = 3;

/**
 * Locks a folder, and returns the function that unlocks it, or nothing if another process holds it.
 *
 * The lock is a listening socket, which the system closes however its process ends. Each contender
 * listens on one of its own before it looks for others, so two can never both find themselves alone.
 * If they find each other, both step back for a random time.
 */
export async function lockFolder(folder: string): Promise<(() => void) | undefined> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const own = PREFIX + randomBytes(6).toString('hex');
    const lock = createServer((visitor) => visitor.destroy()).unref();
    await once(lock.listen(join(folder, own)), 'listening');
    if (!(await isLocked(folder, own))) return () => lock.close();

    lock.close();
    await sleep(Math.random() * 100);
  }
  return undefined;
}

export async function isLocked(folder: string, own?: string): Promise<boolean> {
  const others = (await readdir(folder)).filter((name) => name.startsWith(PREFIX) && name !== own);
  const held = await Promise.all(others.map((name) => isHeld(join(folder, name))));
  return held.includes(true);
}

/** Removes a socket that a dead process left behind. */
async function isHeld(path: string): Promise<boolean> {
  const visit = connect(path);
  try {
    await once(visit, 'connect');
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ECONNREFUSED' && code !== 'ENOENT') return true;
    await rm(path, { force: true });
    return false;
  } finally {
    visit.destroy();
  }
}
