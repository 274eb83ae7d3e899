import { spawn } from 'node:child_process';
import { mkdtempSync, realpathSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** An empty folder that is removed when this process ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(realpathSync(tmpdir()), 'preheat-'));
  whenThisProcessEnds('sleep 2; rm -rf "$1"', folder);
  return folder;
}

/**
 * Runs a shell script once this process is gone, even after `kill -9`: a shell waits on a pipe, which the
 * system closes with us. Returns a function that calls it off.
 */
export function whenThisProcessEnds(script: string, argument: string): () => void {
  const watcher = spawn('sh', ['-c', `read _ || { ${script}; }`, 'watcher', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref();
  return () => watcher.kill();
}
