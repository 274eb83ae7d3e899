import { isOutage } from '../postgres/outage.js';
import type { Answer } from './answer.js';
import { Entry } from './entry.js';
import type { ReadPath } from './read-path.js';
import type { Need } from './request.js';
import { Failure } from './source-loader.js';
import { WarmedAnswer } from './warmed-answer.js';

const RESTAMPS_PER_TURN = 200;
const NOTHING_READ = { adopted: [], records: [], rejected: undefined };

export interface WarmOptions extends Pick<Need, 'loadedAfter' | 'isHot' | 'pinUntil' | 'isUncontested'> {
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
  const { isHot, pinUntil = 0, share } = options;
  const { afterWarmup } = path.observers;
  const answers: Answer<unknown>[] = [];
  const toShare: Entry[] = [];
  const need: Need = { ...options, lane: 'background' };
  const reading = path.filler.readInBulk(ids, need);
  const { adopted, records, rest, rejected } = reading ? await reading : { ...NOTHING_READ, rest: ids };
  tally.warmed = adopted.length;
  if (afterWarmup)
    adopted.forEach((id, at) => answers.push(new WarmedAnswer(path, id, records[at] as Buffer)));
  const request = path.filler.fill(rest, { ...need, rejected });

  (await request.all()).forEach((outcome, at) => {
    if (outcome instanceof Failure) {
      tally.error = outcome.error;
      if (isOutage(outcome.error)) tally.unreached.push(rest[at] as string);
      else tally.failed++;
      return;
    }
    let entry = outcome.entry as Entry;
    // It was in memory already, or came by a fill that somebody else began.
    const lacksPin = entry.pinnedUntil < pinUntil;
    if (lacksPin || (isHot && outcome.source === 'memory')) entry = path.memory.keep(entry, options);
    if (share && !entry.isAbsent && (outcome.source !== 'database' || lacksPin)) toShare.push(entry);
    if (afterWarmup && !entry.isAbsent && outcome.source !== 'memory')
      answers.push(new WarmedAnswer(path, entry.id, entry.record));
    tally[entry.isAbsent ? 'missing' : 'warmed']++;
  });
  // Async, so that a hook which throws at once only rejects.
  const followUp = async () => answers.length > 0 && afterWarmup?.(answers);
  // Background work waits for Redis, so that it cannot outrun it.
  await Promise.all([
    request.written,
    path.redis.write(toShare),
    share && restamp(path, adopted, pinUntil),
    followUp().catch(() => {}),
  ]);
  return tally;
}

/**
 * Writes valid entries back to Redis under the latest stamp, from memory or from Redis itself, and loads nothing.
 * An instance that starts later knows only recent history, and can trust only what is stamped within it.
 * Gives the keys that have no valid entry.
 */
export async function restamp(path: ReadPath, ids: readonly string[], pinUntil = 0): Promise<string[]> {
  const isValid = (entry: unknown): entry is Entry =>
    entry instanceof Entry && !entry.isAbsent && path.isUsable(entry);
  const lacking: string[] = [];
  for (let from = 0; from < ids.length; from += RESTAMPS_PER_TURN) {
    const valid: Entry[] = [];
    const notHeld: string[] = [];
    for (const id of ids.slice(from, from + RESTAMPS_PER_TURN)) {
      const entry = path.memory.peek(id);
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
