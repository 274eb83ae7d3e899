import type { SchemaMark } from './fingerprints.js';
import type { Schema } from './schema.js';
import type { Watch } from './watch.js';

export interface Change {
  /** A trigger's name, a watch's, or a cache's for explicit invalidations. */
  readonly topic: string;
  /** `null` stands for every key. A trigger's keys are whole lines, which `TableLog` reads. */
  readonly keys: readonly string[] | null;
  /** The rows were deleted or hidden, so they must not be served even as stale. */
  readonly gone: boolean;
}

export interface LoggedChange extends Change {
  readonly xid: number;
}

/** A snapshot of the database, and of the triggers in it. */
export interface Mark extends SchemaMark {
  readonly snapshot: string;
  readonly position: number;
  readonly xmin: number;
  readonly xmax: number;
}

export interface Poll extends Mark {
  readonly epoch: number;
  /** Postgres's time of day, if the poll checked the schema. */
  readonly time?: number;
  /** The log cannot be kept, since Postgres takes no writes. The schema is then given as empty. */
  readonly isReadOnly?: boolean;
  /** The same object until there is DDL. */
  readonly schema: Schema;
  /** Since the poll before. `lost` after a new epoch, or if the log was pruned past that poll. */
  readonly changes: readonly LoggedChange[] | 'too many' | 'lost';
}

/** Receives the changes that were too many for one poll. */
export interface BacklogReader {
  /** Called first, with the names of the topics that have any. */
  expect(topics: readonly string[]): void;
  take(changes: readonly LoggedChange[]): void;
  readonly signal: AbortSignal;
}

/** A transaction of the application's: a TypeORM manager, a `pg` client, or anything like them. */
export interface Runner {
  query(sql: string, parameters: unknown[]): Promise<unknown>;
}

/** What changed before a poll, as far back as can be told. */
export interface History {
  readonly start: Mark;
  /** Oldest first, each with the changes since the mark before it. */
  readonly steps: readonly { readonly mark: Mark; readonly changes: readonly LoggedChange[] }[];
}

/** More keys than this in one invalidation count as every key. */
export const MAX_INVALIDATED_KEYS = 10_000;

/** Where commits are recorded. Postgres keeps the real one, and tests can keep one in memory. */
export abstract class ChangeLog {
  /** False when no cache needs the library's tables and they are not installed. */
  abstract readonly isInstalled: boolean;
  /** 32 random bytes that all instances share, from the first poll on. A new epoch may bring others, in a new Buffer. */
  secret: Buffer | undefined;

  abstract open(watches: readonly Watch[], isNeeded: boolean): Promise<void>;
  /** Calls may overlap. Only one that `checksSchema` notices DDL: in a large schema, on watched tables and those `inUse`. */
  abstract poll(cursor: Poll | undefined, checksSchema?: boolean, inUse?: ReadonlySet<string>): Promise<Poll>;
  abstract history(upTo: Poll): Promise<History>;
  /** Hands over the changes between two polls in slices, between which other work gets its turn. */
  abstract readBacklog(from: Poll, to: Poll, reader: BacklogReader): Promise<void>;
  /** Joins the runner's transaction, if it has one. */
  abstract append(change: Change, runner?: Runner): Promise<void>;
  /** Saves a mark for instances that start later, and prunes some rows that are past retention. True if more are left. */
  abstract tidy(latest: Poll): Promise<boolean>;
  abstract close(): Promise<void>;
}
