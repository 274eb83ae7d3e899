import type { Sample, Status } from 'nestjs-preheat';
import type { DashboardStatus } from './api.js';
import { badge, h, show } from './dom.js';
import { count, duration, percent, plural, rate, size } from './format.js';
import { hits, mainReads, readsLabel, sum } from './levels.js';

const RECENT_SECONDS = 3;

export function showOverview(status: DashboardStatus): void {
  const { instances, lostInstances, scope, redis, switchedOff } = status;
  const troubles = new Set(instances.flatMap((instance) => instance.troubles));
  for (const { name, silentFor } of lostInstances)
    troubles.add(`Instance ${name} did not shut down, but has not reported for ${duration(silentFor)}.`);
  for (const name of status.isEnabled ? switchedOff : [])
    troubles.add(
      `${name === '*' ? 'All caching' : `Cache "${name}"`} is switched off, so its reads go to Postgres.`,
    );
  if (!status.isEnabled) troubles.add('PreheatModule has enabled: false, so nothing is cached.');
  for (const { name, isLasting, reason } of status.savings?.methods ?? [])
    if (isLasting) troubles.add(`${name} runs uncached, because ${reason}`);
  if (status.warmupFailure) troubles.add(`The warm-up is failing: ${status.warmupFailure}`);
  const reach =
    scope === 'fleet'
      ? `${plural(instances.length, 'instance')} on Redis`
      : `This instance alone${redis.state === 'off' ? ', memory only' : ''}`;
  show('#health', healthOf(status, troubles.size > 0), reach);
  show('#troubles', ...[...troubles].map((trouble) => h('p', {}, trouble)));
  show('#figures', ...figuresOf(status));
}

function healthOf({ instances, lostInstances, switchedOff }: Status, isTroubled: boolean): HTMLElement {
  if (lostInstances.length > 0) return badge('bad', `${plural(lostInstances.length, 'instance')} lost`);
  if (instances.some(({ isReady }) => !isReady)) return badge('info', 'Warming up');
  if (switchedOff.includes('*')) return badge('warn', 'Switched off');
  return isTroubled ? badge('warn', 'Degraded') : badge('good', 'Healthy');
}

export function showLoss(reason: string): void {
  show('#health', badge('bad', 'No answer'), 'Trying again every second');
  show('#troubles', h('p', {}, `${reason} The figures below are the last that it gave.`));
}

function figuresOf(status: DashboardStatus): HTMLElement[] {
  const { history, instances, caches, feed, subject } = status;
  const recent = history.slice(-RECENT_SECONDS);
  const mean = (of: (sample: Sample) => number) => sum(recent.map(of)) / Math.max(recent.length, 1);
  const [loads, others] = [mean((sample) => sample.queries), mean((sample) => sample.otherQueries)];
  const lag = recent.at(-1)?.lag;
  const covered = caches.find(({ name, coverage }) =>
    subject ? name === subject.cache : coverage !== undefined,
  );
  const reads = mainReads(status, instances);
  const stale = mainReads(status, instances, (each) => each.stale);
  const bytes = sum(instances.map(({ memoryBytes }) => memoryBytes));
  return [
    figure(readsLabel(status), count(reads), 'a second; a list reads one for each item'),
    figure(
      'Hit ratio',
      percent(mainReads(status, instances, hits) / reads),
      `of those needed no load from Postgres${stale > 0 ? `; ${percent(stale / reads)} were marked stale` : ''}`,
    ),
    figure(
      'Database queries',
      rate(loads + others),
      `a second: ${rate(loads)} loads, ${rate(others)} polls for changes and upkeep`,
    ),
    figure(
      'Feed lag',
      lag === undefined ? 'idle' : duration(lag),
      `since changes were last fetched; past ${duration(feed.maxStaleness)}, reads wait`,
    ),
    figure(
      'Coverage',
      percent(covered?.coverage),
      covered?.coverage === undefined
        ? 'no reads have been ranked yet'
        : `of recent ${covered.name} reads were for keys now in memory`,
    ),
    figure('Memory', size(bytes), describeCap(status)),
  ];
}

/** Only the instance that answers gives its cap, and the others' may differ, as while `CACHE_MEMORY` is raised. */
function describeCap({ instance, instances, memory }: Status): string {
  const own = instances.find(({ id }) => id === instance);
  if (!own || instances.length === 1) return `of ${size(memory.capacity)}`;
  return `on ${instances.length} instances; ${own.name} uses ${size(own.memoryBytes)} of its ${size(memory.capacity)}`;
}

const figure = (name: string, value: string, remark: string) =>
  h('div', {}, h('dt', {}, name), h('dd', {}, h('strong', {}, value), h('small', {}, remark)));
