import type { EntityManager } from 'typeorm';
import type { Watch } from './watch.js';

export interface Change {
  /** A trigger's name, or a cache's for explicit invalidations. */
  readonly topic: string;
  /** `null` stands for every key. */
  readonly keys: readonly string[] | null;
  /** The rows were deleted or hidden, so they must not be served even as stale. */
  readonly gone: boolean;
}

export interface LoggedChange extends Change {
  readonly xid: number;
}

/** A snapshot of the database, and of the triggers in it. */
export interface Mark {
  readonly snapshot: string;
  readonly position: number;
  readonly xmin: number;
  readonly xmax: number;
  /** By trigger name; it changes with any DDL that could hide a write. A missing trigger has none. */
  readonly fingerprints: Readonly<Record<string, string>>;
}

export interface Poll extends Mark {
  readonly epoch: number;
  /** Postgres's time of day, where there is a Postgres. */
  readonly time?: number;
  /** Since the cursor, or `undefined` if they cannot all be told: a new epoch, a pruned log, too many. */
  readonly changes: readonly LoggedChange[] | undefined;
}

/** What changed before a poll, as far back as can be told. */
export interface History {
  readonly start: Mark;
  /** Oldest first, each with the changes since the mark before it. */
  readonly steps: readonly { readonly mark: Mark; readonly changes: readonly LoggedChange[] }[];
}

/** Where commits are recorded. Postgres keeps the real one, and tests can keep one in memory. */
export abstract class ChangeLog {
  /** False when no cache needs the library's tables and they are not installed. */
  abstract readonly isInstalled: boolean;
  abstract readonly databaseName: string;

  abstract open(watches: readonly Watch[], isNeeded: boolean): Promise<void>;
  abstract poll(cursor: Poll | undefined): Promise<Poll>;
  abstract history(upTo: Poll): Promise<History>;
  /** Joins the manager's transaction, if it has one. */
  abstract append(change: Change, manager?: EntityManager): Promise<void>;
  /** Records a mark for instances that start later, and prunes what is past retention. */
  abstract tidy(latest: Poll): Promise<void>;
  abstract close(): Promise<void>;
}
