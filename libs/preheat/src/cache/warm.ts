import { isOutage } from '../stores/outage.js';
import type { Entry } from './entry.js';
import type { Need, ReadPath } from './read-path.js';

export interface WarmOptions extends Omit<Need, 'priority' | 'version'> {
  /** Also writes to Redis what did not have to be loaded, so that Redis surely has it, with its pin. */
  readonly share?: boolean;
}

export interface Tally {
  warmed: number;
  missing: number;
  failed: number;
  /** Why the last of the failed keys failed. */
  error?: unknown;
}

export interface BatchTally extends Tally {
  /** Not counted as failed: they met an outage, and can be tried again. */
  readonly unreached: string[];
}

/** Brings keys into memory by the read path, behind live reads. What is there already costs nothing. */
export async function warm(
  path: ReadPath,
  ids: readonly string[],
  options: WarmOptions = {},
): Promise<BatchTally> {
  const tally: BatchTally = { warmed: 0, missing: 0, failed: 0, unreached: [] };
  const need: Need = { ...options, priority: 'background' };
  const { isHot, pinUntil = 0, share } = options;

  const warmOne = async (id: string) => {
    try {
      const { entry, source } = path.held(id, need) ?? (await path.obtain(id, need));
      const lacksPin = entry.pinnedUntil < pinUntil;
      if (lacksPin || (isHot && source === 'memory'))
        path.keep(entry, lacksPin ? need : { priority: 'background', isHot });
      if (share && !entry.isAbsent && (source !== 'database' || lacksPin))
        await path.parts.shared.store(entry);
      tally[entry.isAbsent ? 'missing' : 'warmed']++;
    } catch (error) {
      tally.error = error;
      if (isOutage(error)) tally.unreached.push(id);
      else tally.failed++;
    }
  };
  await Promise.all(ids.map(warmOne));
  return tally;
}

/**
 * Writes valid entries back to Redis under the latest stamp, and loads nothing. An instance that
 * starts later knows only recent history, and can trust only what is stamped within it.
 */
export async function restamp(path: ReadPath, ids: readonly string[]): Promise<void> {
  const { shared, clock } = path.parts;
  const isWorthSharing = (entry: Entry | undefined): entry is Entry =>
    entry !== undefined && !entry.isAbsent && path.isUsable(entry, clock.now());

  await Promise.all(
    ids.map(async (id) => {
      const held = path.parts.shelf.get(id);
      const entry = isWorthSharing(held) ? held : await shared.read(id, 'background');
      if (isWorthSharing(entry)) await shared.store(entry);
    }),
  );
}

/** Ends the pins of these keys in this instance's memory. */
export function unpin(path: ReadPath, ids: Iterable<string>): void {
  for (const id of ids) {
    const entry = path.parts.shelf.get(id);
    if (entry?.pinnedUntil) path.keep(entry, { priority: 'background', pinUntil: 0 });
  }
}
