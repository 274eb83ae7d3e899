import { setTimeout as sleep } from 'node:timers/promises';
import type { SaleHolder, SaleJob, Status } from 'nestjs-preheat';
import type { WarmupRequest } from '../admin/warmup.schemas.js';
import { parseId } from '../http/ids.js';
import { AdminClient, UnreachableError } from './admin-client.js';
import { readIdFile } from './id-file.js';
import { progressBar } from './progress-bar.js';

/** The flags as they were typed. */
export interface WarmFlags {
  ids?: string[];
  category?: string;
  shop?: string;
  top?: string;
  column?: string;
  rate?: string;
  startAt?: string;
  keepUntil?: string;
  watch?: string;
  cancel?: string;
  url?: string;
  wait: boolean;
}

const JOBS = '/admin/warmups';
const POLL_MS = 200;
/** How long the command waits for a service that restarts. The job goes on without the command. */
const PATIENCE_MS = 30_000;
/** How long it waits, once the job is done, for the other instances to copy its products from Redis. */
const SETTLE_MS = 3_000;

const FLAG_OF: Record<string, string> = {
  categoryId: '--category',
  shopId: '--shop',
  top: '--top',
  ratePerSecond: '--rate',
  startAt: '--start-at',
  keepUntil: '--keep-until',
};

const HOLDER_NOTES: Record<SaleHolder['state'], string> = {
  loading: ', and is still loading',
  complete: '',
  full: ', and has no room for more (CACHE_MEMORY)',
};

const formatCount = (count: number) => count.toLocaleString('en');
const jobPath = (id: string, flag: string) => `${JOBS}/${parseId(id, flag)}`;

/** `preheat warm`. It fails unless every product that exists was warmed. */
export async function warm(file: string | undefined, flags: WarmFlags): Promise<void> {
  const { ids, category, shop, top, watch, cancel } = flags;
  if ([file, ids, category, shop, top, watch, cancel].filter((given) => given !== undefined).length !== 1)
    throw new Error(
      'Give exactly one of: a file of ids, --ids, --category, --shop, --top, --watch, --cancel.',
    );
  const service = await AdminClient.find(flags.url);
  if (cancel !== undefined)
    return console.log(describe(await service.call<SaleJob>('DELETE', jobPath(cancel, '--cancel'))));

  let job = await (watch === undefined
    ? start(service, await requestFor(file, flags))
    : service.call<SaleJob>('GET', jobPath(watch, '--watch')));
  if (flags.wait && job.state === 'running') job = await follow(service, job);
  console.log(describe(job));
  if (job.state === 'failed' || job.state === 'cancelled' || job.failed > 0) process.exitCode = 1;
}

async function requestFor(file: string | undefined, flags: WarmFlags): Promise<WarmupRequest> {
  const listed = flags.ids?.flatMap((ids) => ids.split(/[\s,;]+/)).filter(Boolean);
  return {
    productIds:
      file === undefined
        ? listed?.map((id) => parseId(id, `--ids ${id}`))
        : await readIdFile(file, flags.column),
    categoryId: flags.category,
    shopId: flags.shop,
    top: count(flags.top),
    ratePerSecond: count(flags.rate),
    startAt: time(flags.startAt),
    keepUntil: time(flags.keepUntil),
  };
}

/** Anything but a whole number becomes 0, which the service refuses with the rule. */
const count = (text?: string) =>
  text === undefined ? undefined : /^\d+([,_]\d{3})*$/.test(text) ? Number(text.replace(/\D/g, '')) : 0;

const time = (text?: string) => text?.trim().replace(' ', 'T').replace(' ', '');

function start(service: AdminClient, request: WarmupRequest): Promise<SaleJob> {
  return service.call<SaleJob>('POST', JOBS, request).catch((error: Error) => {
    error.message = error.message.replace(/^\w+(?=:)/, (field) => FLAG_OF[field] ?? field);
    throw error;
  });
}

async function follow(service: AdminClient, job: SaleJob): Promise<SaleJob> {
  const bar = progressBar(`Warm-up ${job.id} {bar} {percentage}% {value}/{total} {duration_formatted}`);
  // An idle instance takes a second or two to hear of a job, and is missing from it until then.
  const fleetSize = await service.call<Status>('GET', '/admin/status').then(
    ({ instances }) => instances.length,
    () => 1,
  );
  const counted = () => job.warmed + job.missing + job.failed;
  const isSettling = () =>
    job.state === 'done' &&
    (job.instances.length < Math.max(fleetSize, 1) || job.instances.some(({ state }) => state === 'loading'));
  let seenRunningAt = performance.now();

  bar.start(job.total, counted());
  try {
    while (job.state === 'running' || (isSettling() && performance.now() - seenRunningAt < SETTLE_MS)) {
      await sleep(POLL_MS);
      try {
        job = await service.call<SaleJob>('GET', `${JOBS}/${job.id}`);
        if (job.state === 'running') seenRunningAt = performance.now();
        bar.update(counted());
      } catch (error) {
        if (!(error instanceof UnreachableError)) throw error;
        if (performance.now() - seenRunningAt < PATIENCE_MS) continue;
        throw new Error(`${error.message} The job is stored: preheat warm --watch ${job.id}`, {
          cause: error,
        });
      }
    }
    return job;
  } finally {
    bar.stop();
  }
}

function describe(job: SaleJob): string {
  const { id, state, total, warmed, missing, failed, startAt, keepUntil, error, instances } = job;
  const counts = `${formatCount(warmed)} warmed, ${formatCount(missing)} missing and ${formatCount(failed)} failed`;
  const isAhead = state === 'scheduled' || state === 'running';
  return [
    state === 'scheduled'
      ? `Warm-up ${id} is scheduled for ${startAt}, with ${formatCount(total)} ${total === 1 ? 'product' : 'products'}.`
      : `Warm-up ${id} ${state === 'failed' ? 'has' : 'is'} ${state}: ${counts}, of ${formatCount(total)}.`,
    error,
    (isAhead || state === 'done') && `Kept until ${keepUntil}.`,
    ...instances.map(
      (holder) => `  ${holder.instance} holds ${formatCount(holder.held)}${HOLDER_NOTES[holder.state]}`,
    ),
    isAhead && `Follow it with: preheat warm --watch ${id}`,
  ]
    .filter(Boolean)
    .join('\n');
}
