import { isOutage } from '../postgres/outage.js';
import { Answer } from './answer.js';
import { Entry } from './entry.js';
import type { FillOptions } from './fill.js';
import { Failure } from './outcome.js';
import type { ReadPath } from './read-path.js';

const RESTAMPS_PER_TURN = 200;

export interface WarmOptions extends Pick<FillOptions, 'isHot' | 'pinUntil' | 'skipsRedis'> {
  /** Only an entry that was loaded after this time will do. */
  readonly loadedAfter?: number;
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

/** Brings keys into memory, behind live reads. What is there already costs nothing. */
export async function warm(
  path: ReadPath,
  ids: readonly string[],
  options: WarmOptions = {},
): Promise<BatchTally> {
  const tally: BatchTally = { warmed: 0, missing: 0, failed: 0, unreached: [] };
  if (path.isOff) return tally;
  const { isHot, pinUntil = 0, skipsRedis, share, loadedAfter = -Infinity } = options;
  const { afterWarmup } = path.observers;
  const answers: Answer<unknown>[] = [];
  const toShare: Entry[] = [];
  const accepts = (entry: Entry) => entry.loadedAt > loadedAfter;
  const fill = path.filler.fill(ids, { priority: 'background', isHot, pinUntil, skipsRedis, accepts });

  (await fill.done).forEach((outcome, at) => {
    if (outcome instanceof Failure) {
      tally.error = outcome.error;
      if (isOutage(outcome.error)) tally.unreached.push(ids[at] as string);
      else tally.failed++;
      return;
    }
    let entry = outcome.entry as Entry;
    // It was in memory already, or came by a fill that somebody else began.
    const lacksPin = entry.pinnedUntil < pinUntil;
    if (lacksPin || (isHot && outcome.source === 'memory')) entry = path.memory.keep(entry, options);
    if (share && !entry.isAbsent && (outcome.source !== 'database' || lacksPin)) toShare.push(entry);
    if (afterWarmup && !entry.isAbsent && outcome.source !== 'memory')
      answers.push(new Answer('memory', entry, path));
    tally[entry.isAbsent ? 'missing' : 'warmed']++;
  });
  // Async, so that a hook which throws at once only rejects.
  const followUp = async () => answers.length > 0 && afterWarmup?.(answers);
  // Background work waits for Redis, so that it cannot outrun it.
  await Promise.all([fill.written, path.redis.write(toShare), followUp().catch(() => {})]);
  return tally;
}

/**
 * Writes valid entries back to Redis under the latest stamp, from memory or from Redis itself, and loads nothing.
 * An instance that starts later knows only recent history, and can trust only what is stamped within it.
 * Gives the keys that have no valid entry.
 */
export async function restamp(path: ReadPath, ids: readonly string[], pinUntil = 0): Promise<string[]> {
  const isValid = (entry: unknown): entry is Entry =>
    entry instanceof Entry && !entry.isAbsent && path.judge.isUsable(entry);
  const lacking: string[] = [];
  for (let from = 0; from < ids.length; from += RESTAMPS_PER_TURN) {
    const valid: Entry[] = [];
    const notHeld: string[] = [];
    for (const id of ids.slice(from, from + RESTAMPS_PER_TURN)) {
      const entry = path.memory.get(id);
      if (isValid(entry) && entry.pinnedUntil >= pinUntil) valid.push(entry);
      else notHeld.push(id);
    }
    (await path.redis.read(notHeld, 'background')).forEach((entry, at) => {
      if (entry instanceof Entry) entry.pin(pinUntil);
      if (isValid(entry)) valid.push(entry);
      else lacking.push(notHeld[at] as string);
    });
    await path.redis.write(valid);
  }
  return lacking;
}
