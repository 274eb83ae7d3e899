export type Check =
  | 'postgres'
  | 'triggers'
  | 'log'
  | 'feed'
  | 'redis'
  | 'eviction'
  | 'entries'
  | 'switches'
  | 'instances'
  | 'queries';

export interface Finding {
  check: Check;
  /** A `fault` breaks a promise or soon will. A `warning` may be intended. */
  verdict: 'ok' | 'skipped' | 'warning' | 'fault';
  message: string;
  fix?: string;
  /** Fixes the fault. It is safe to run without review. */
  sql?: string;
}

/** Makes the findings of one check. */
export const findingsOf = (check: Check) => ({
  ok: (message: string): Finding => ({ check, verdict: 'ok', message }),
  skipped: (message: string): Finding => ({ check, verdict: 'skipped', message }),
  warning: (message: string, fix: string): Finding => ({ check, verdict: 'warning', message, fix }),
  fault: (message: string, fix: string): Finding => ({ check, verdict: 'fault', message, fix }),
});
