import { Injectable } from '@nestjs/common';
import { Clock, isOutage, UnavailableError, withDeadline } from 'nestjs-preheat';
import type { Client, DatabaseError } from 'pg';
import { DataSource, type EntityManager } from 'typeorm';
import { ContendedError, NotWrittenError, UnconfirmedWriteError } from '../http/faults.js';

/** For BEGIN and ROLLBACK, which give Postgres next to nothing to do. */
const ANSWER_MS = 5_000;
/** Deleting a large category rewrites all its products, and deferred triggers follow that up at COMMIT. */
const WORK_MS = 60_000;

/** A write that waits longer than this for a row would hold a connection that reads need. */
const LOCK_TIMEOUT_MS = 3_000;
const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK_DETECTED = '40P01';

/**
 * Postgres notices neither a connection that closes while it works nor one that is lost, and would keep its locks.
 * At a stricter level of isolation, a write that had waited for a row would fail.
 */
const settingsSql = (lockTimeoutMs: number) => `
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  SET LOCAL statement_timeout = ${WORK_MS};
  SET LOCAL idle_in_transaction_session_timeout = ${WORK_MS};
  SET LOCAL lock_timeout = ${lockTimeoutMs}`;

interface WriteOptions {
  lockTimeoutMs?: number;
  /** How the caller can find out whether a write that was not confirmed has happened. */
  howToTell?: string;
}

type Work<T> = (manager: EntityManager) => Promise<T>;

/** The admin routes' way to Postgres: each piece of work is one transaction, and times out if Postgres is frozen. */
@Injectable()
export class AdminDatabase {
  constructor(
    private readonly dataSource: DataSource,
    private readonly clock: Clock,
  ) {}

  read<T>(work: Work<T>): Promise<T> {
    return this.transaction(work);
  }

  /** An outage before COMMIT means that nothing was written. During COMMIT, the write may have happened. */
  async write<T>(
    work: Work<T>,
    { lockTimeoutMs, howToTell = 'Read the record' }: WriteOptions = {},
  ): Promise<T> {
    let isCommitting = false;
    try {
      return await this.transaction(work, lockTimeoutMs, () => (isCommitting = true));
    } catch (cause) {
      if (isContention(cause)) throw new ContendedError();
      if (!isOutage(cause)) throw cause;
      throw isCommitting ? new UnconfirmedWriteError(howToTell, cause) : new NotWrittenError(cause);
    }
  }

  private async transaction<T>(
    work: Work<T>,
    lockTimeoutMs = LOCK_TIMEOUT_MS,
    beforeCommit?: () => void,
  ): Promise<T> {
    const runner = this.dataSource.createQueryRunner('master');
    // The pool limits this wait itself, except on the embedded database, which cannot be out of reach.
    const client = (await runner.connect()) as Client;
    const within = <R>(limit: number, step: Promise<R>) =>
      withDeadline(this.clock, limit, step, () => new UnavailableError(`No answer within ${limit} ms.`));
    // Postgres rolls back what a closed connection left open, and the pool drops the connection.
    const hangUp = () => void client.end();

    try {
      await within(ANSWER_MS, runner.startTransaction());
      await within(ANSWER_MS, runner.query(settingsSql(lockTimeoutMs)));
      const result = await within(WORK_MS, work(runner.manager));
      beforeCommit?.();
      await within(WORK_MS, runner.commitTransaction());
      return result;
    } catch (error) {
      if (isOutage(error) && !isContention(error)) hangUp();
      else await within(ANSWER_MS, runner.rollbackTransaction()).catch(hangUp);
      throw error;
    } finally {
      await runner.release();
    }
  }
}

function isContention(error: unknown): boolean {
  const { code } = error as DatabaseError;
  return code === LOCK_NOT_AVAILABLE || code === DEADLOCK_DETECTED;
}
