/** What one instance has of a sale in its memory. */
export interface SaleHolder {
  /** Host name, process id and a random suffix. */
  readonly instance: string;
  readonly held: number;
  /** `full`: its memory has no room for the rest, which it reads from Redis. */
  readonly state: 'loading' | 'complete' | 'full';
}

/** A big-sale warm-up, as plain data. Times are ISO 8601, in UTC. */
export interface SaleJob {
  readonly id: string;
  readonly cache: string;
  readonly label: string | null;
  readonly state: 'scheduled' | 'running' | 'done' | 'failed' | 'cancelled';
  /** Distinct keys. In a job that is `done` or `failed`, the next three add up to it. */
  readonly total: number;
  readonly warmed: number;
  readonly missing: number;
  readonly failed: number;
  readonly ratePerSecond: number;
  readonly startAt: string;
  readonly keepUntil: string;
  /** Why the job is `failed`. */
  readonly error: string | null;
  /** Empty before the start, and once the keys are no longer kept. */
  readonly instances: readonly SaleHolder[];
}

/** What is fixed when a sale is asked for. Times are Postgres's, in milliseconds. */
export interface SalePlan {
  readonly cache: string;
  readonly label: string | null;
  readonly ratePerSecond: number;
  readonly startAt: number;
  readonly keepUntil: number;
}

/** A row of `preheat.sales`. */
export interface Sale
  extends SalePlan, Pick<SaleJob, 'id' | 'total' | 'warmed' | 'missing' | 'failed' | 'error'> {
  readonly outcome: 'done' | 'failed' | 'cancelled' | null;
  /** How many keys, from the first, have been warmed and counted. */
  readonly counted: number;
  /** Whether an instance has lately shown that it runs the sale. */
  readonly isLeased: boolean;
}

export function describeSale(sale: Sale, instances: readonly SaleHolder[], now: number): SaleJob {
  const { id, cache, label, outcome, total, warmed, missing, failed, ratePerSecond, error } = sale;
  return {
    id,
    cache,
    label,
    state: outcome ?? (now < sale.startAt ? 'scheduled' : 'running'),
    total,
    warmed,
    missing,
    failed,
    ratePerSecond,
    startAt: new Date(sale.startAt).toISOString(),
    keepUntil: new Date(sale.keepUntil).toISOString(),
    error,
    instances,
  };
}
