import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from './judge.js';
import type { Stage } from './stage.js';

export const KINDS_OF_JOB = ['sales', 'prunings', 'cron', 'tiers', 'on-hit'];

/** Starts a sale twice a second, and gathers proof that the other jobs run. An outage only skips a turn. */
export async function runJobs(stage: Stage, signal: AbortSignal): Promise<Tally> {
  const counts = new Tally();
  const service = stage.instances[0]!;
  let known: { epoch?: string; floor?: string } | undefined;

  while (!signal.aborted) {
    const sale = { top: 300, keepUntil: new Date(Date.now() + 2_000).toISOString() };
    const response = await service.admin('POST', '/admin/warmups', sale);
    await response.arrayBuffer();
    if (response.status === 202) counts.add('sales');

    const sql = 'SELECT epoch, position AS floor FROM preheat.marks ORDER BY position LIMIT 1';
    const [oldest] = await stage.database.query(sql).catch(() => []);
    if (oldest && oldest.epoch === known?.epoch && oldest.floor !== known?.floor) counts.add('prunings');
    known = oldest;
    await sleep(500);
  }

  const metrics = await (await service.fetch('/metrics')).text();
  for (const line of metrics.match(/^\w+refreshed_keys_total.*"refreshed".*/gm) ?? []) {
    counts.add(/strategy="(.+?)"/.exec(line)![1]!, Number(line.split(' ').at(-1)));
  }
  return counts;
}
