import cluster from 'node:cluster';
import { on } from 'node:events';

/**
 * How WORKERS start, so that the one readiness probe speaks for them all:
 *
 *   leader     opens the port, migrates, imports → `prepared` → warms up → `warm` ┐
 *   followers                                      are forked → warm up  → `warm` ┴→ `serve`
 *
 * Until `serve` only the leader listens, and it reports not ready. A replacement for a dead worker is a
 * follower too, so no request ever reaches a cold one.
 */
export type GroupMessage = 'prepared' | 'warm' | 'serve';

export const FOLLOWER_ENV = { PREHEAT_FOLLOWER: 'true' };

/** A process on its own is its own leader. */
export const isLeader = !(cluster.isWorker && process.env.PREHEAT_FOLLOWER);

export function announcePrepared(): void {
  cluster.worker?.send('prepared' satisfies GroupMessage);
}

/** Says that this worker is warm, and waits until the others are. */
export async function whenGroupIsWarm(signal: AbortSignal): Promise<void> {
  if (!cluster.worker) return;
  cluster.worker.send('warm' satisfies GroupMessage);
  for await (const [message] of on(cluster.worker, 'message', { signal })) if (message === 'serve') return;
}
