export const POOL_SIZE = 10;

/** What a scenario asks of every contender alike. */
export interface Setup {
  memoryMb: number;
  ttlSeconds: number;
  /** We always have all of these on. A peer pays for one only in the scenario that needs it. */
  needs?: 'gzip' | 'etag' | 'refresh' | 'several instances';
  /** Turns our warm-ups and scheduled refreshes off, so that only requests load products. */
  onDemand?: boolean;
  /** Instants at which every product changes. We learn them from the rows, and a peer is told. */
  expiries?: readonly number[];
  /** Postgres is reached through PgBouncer, in transaction mode. */
  hasPooler?: boolean;
  /** A file that every contender runs, in place of its own application. */
  app?: string;
  /** Overrides of the environment. */
  env?: Record<string, string>;
}

export const DEFAULT_SETUP: Setup = { memoryMb: 256, ttlSeconds: 600 };

/** What our process may have resident on top of its cache's cap. */
export const MEMORY_ALLOWANCE_MB = 250;
