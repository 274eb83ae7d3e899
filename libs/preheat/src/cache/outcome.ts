import type { Source } from './answer.js';
import type { Entry } from './entry.js';

export interface Found {
  readonly source: Source | 'filtered';
  /** `undefined` for a key that is known, without a load, to have no row. */
  readonly entry: Entry | undefined;
}

/** Why one key has no result. */
export class Failure {
  constructor(readonly error: unknown) {}
}

/** What came of asking for one key. */
export type Outcome = Found | Failure;
