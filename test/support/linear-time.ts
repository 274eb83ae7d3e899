import { runInNewContext } from 'node:vm';
import fc from 'fast-check';

/** At this length, work that is quadratic takes seconds, and work that is linear some milliseconds. */
const LENGTH = 60_000;
/** Of CPU time, which a busy machine does not add to. */
const CAP_MS = 1_000;
/** For work that would never end. */
const GIVE_UP_MS = 30_000;

/**
 * Gives `read` long texts that repeat each of `pieces`, and some seeded mixes of them, after each of `starts`.
 * Returns the first that it is slow on, in short. It may refuse a text by throwing, but not for want of stack.
 */
export function slowInputOf(
  read: (text: string) => unknown,
  pieces: readonly string[],
  starts = [''],
): string | undefined {
  const mix = fc.array(fc.constantFrom(...pieces), { minLength: 2, maxLength: 4 });
  const units = [...pieces, ...fc.sample(mix, { seed: 25, numRuns: 6 }).map((some) => some.join(''))];
  for (const start of starts) {
    for (const unit of units) {
      const text = `${start}${unit.repeat(LENGTH / unit.length)}\x01`;
      if (isSlow(() => read(text)))
        return `${JSON.stringify(start)}, and then ${JSON.stringify(unit)} many times`;
    }
  }
  return undefined;
}

function isSlow(work: () => unknown): boolean {
  const before = process.cpuUsage();
  try {
    runInNewContext('work()', { work }, { timeout: GIVE_UP_MS });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' || message === 'Maximum call stack size exceeded')
      return true;
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1_000 > CAP_MS;
}
