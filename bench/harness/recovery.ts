import { eventually } from '../../test/support/index.js';

/** Whether, left alone, a contender is well again within 15 seconds. */
export function recovers(isWell: () => Promise<boolean>): Promise<boolean> {
  return eventually(isWell, { timeoutMs: 15_000, intervalMs: 100 }).catch(() => false);
}
