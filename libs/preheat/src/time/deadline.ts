import type { Clock } from './clock.js';

/** A timer that fires later than this shows that the process itself was stalled. */
const STALL = 20;
const EXTENSIONS = 2;

/**
 * Calls back after `limit` milliseconds, unless the returned function is called first.
 *
 * Timers run before I/O, so a process that was paused would blame the other side for an answer
 * that is already in its socket. So the limit is extended by the pause, and pending I/O runs once more first.
 */
export function setDeadline(clock: Clock, limit: number, onMissed: () => void): () => void {
  let cancel: () => void;
  const arm = (wait: number, extensions: number) => {
    const due = clock.elapsed() + wait;
    cancel = clock.afterAwake(wait, () => {
      const lost = clock.elapsed() - due;
      if (lost > STALL && extensions > 0) return arm(Math.min(lost, limit), extensions - 1);
      const lastLook = setImmediate(onMissed);
      cancel = () => clearImmediate(lastLook);
    });
  };
  arm(limit, EXTENSIONS);
  return () => cancel();
}

/** Settles as `work` does, or rejects with `giveUp()` after `limit` milliseconds. */
export function withDeadline<T>(
  clock: Clock,
  limit: number,
  work: Promise<T>,
  giveUp: () => Error,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = setDeadline(clock, limit, () => reject(giveUp()));
    work.then(
      (value) => (cancel(), resolve(value)),
      (error: Error) => (cancel(), reject(error)),
    );
  });
}

const LATE = new Error('The wait is over.');

/** What `work` gives, or nothing if it rejects or takes over `limit` milliseconds. */
export const within = <T>(clock: Clock, limit: number, work: Promise<T>): Promise<T | undefined> =>
  withDeadline(clock, limit, work, () => LATE).catch(() => undefined);
