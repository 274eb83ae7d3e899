import { Logger } from '@nestjs/common';
import { messageOf, UnavailableError } from '../errors.js';
import { isOutage } from '../postgres/outage.js';
import type { Clock } from '../time/clock.js';

const RETRY_AFTER = 500;
const GIVE_UP_AFTER = 120_000;

/** A wrong address, password or name of a database. To wait would only hide it. */
const MISTAKES = /^(28|3D|ECONNREFUSED|ENOTFOUND|ENOENT)/;

function isBusy(error: unknown): boolean {
  const cause = error instanceof UnavailableError ? error.cause : error;
  return isOutage(error) && !MISTAKES.test(String((cause as { code?: unknown } | undefined)?.code));
}

/** Tries a step of the start again for as long as Postgres is busy, and says what it waits for. */
export async function whenPostgresHasTime<T>(
  purpose: string,
  clock: Clock,
  step: () => Promise<T>,
): Promise<T> {
  const giveUpAt = clock.elapsed() + GIVE_UP_AFTER;
  for (let told: string | undefined; ; await clock.sleep(RETRY_AFTER)) {
    try {
      return await step();
    } catch (error) {
      if (!isBusy(error)) throw error;
      const reason = messageOf(error);
      if (clock.elapsed() > giveUpAt) {
        const message = `Postgres was too busy to ${purpose} for ${GIVE_UP_AFTER / 1_000} s: ${reason}`;
        throw new UnavailableError(message, { cause: error });
      }
      if (reason !== told)
        new Logger('Preheat').warn(`The start is waiting for Postgres to ${purpose}: ${reason}`);
      told = reason;
    }
  }
}
