import type { Fleet } from '../admin/instance-heartbeat.js';
import { describeSwitch } from '../admin/switch-store.js';
import { type Finding, findingsOf } from './finding.js';

export function checkSwitches(off: readonly string[]): Finding[] {
  const { ok, warning } = findingsOf('switches');
  if (off.length === 0) return [ok('No cache is switched off.')];
  return off.map((name) =>
    warning(
      `${describeSwitch(name)} is switched off, so Postgres gets all of its reads.`,
      'When that is no longer needed, switch it on in the dashboard, or by the admin route.',
    ),
  );
}

/** A lost instance is only a warning, since it is remembered for minutes after another has taken its place. */
export function checkInstances({ lostInstances }: Pick<Fleet, 'lostInstances'>): Finding[] {
  return lostInstances.map(({ name, silentFor }) =>
    findingsOf('instances').warning(
      `Instance ${name} did not shut down, but has not reported for ${Math.round(silentFor / 1_000)} s.`,
      'See whether it was killed, as for lack of memory, or has lost its way to Redis.',
    ),
  );
}
