import type { Sample, Status } from 'nestjs-preheat';
import { badge, h, show } from './dom.js';
import { count, duration, percent, plural, rate, size } from './format.js';
import { hits, productReads, sum } from './levels.js';

const RECENT_SECONDS = 3;

export function showOverview(status: Status): void {
  const { instances, lostInstances, scope, redis } = status;
  const troubles = new Set(instances.flatMap((instance) => instance.troubles));
  for (const { name, silentFor } of lostInstances)
    troubles.add(`Instance ${name} did not shut down, but has not reported for ${duration(silentFor)}.`);
  const health =
    lostInstances.length > 0
      ? badge('bad', `${plural(lostInstances.length, 'instance')} lost`)
      : instances.some(({ isReady }) => !isReady)
        ? badge('info', 'Warming up')
        : troubles.size > 0
          ? badge('warn', 'Degraded')
          : badge('good', 'Healthy');
  const reach =
    scope === 'fleet'
      ? `${plural(instances.length, 'instance')} on Redis`
      : `This instance alone${redis.state === 'off' ? ', memory only' : ''}`;
  show('#health', health, reach);
  if (status.warmupFailure) troubles.add(`The warm-up is failing: ${status.warmupFailure}`);
  show('#troubles', ...[...troubles].map((trouble) => h('p', {}, trouble)));
  show('#figures', ...figuresOf(status));
}

export function showLoss(reason: string): void {
  show('#health', badge('bad', 'No answer'), 'Trying again every second');
  show('#troubles', h('p', {}, `${reason} The figures below are the last that it gave.`));
}

function figuresOf(status: Status): HTMLElement[] {
  const { history, instances, caches, feed } = status;
  const recent = history.slice(-RECENT_SECONDS);
  const mean = (of: (sample: Sample) => number) => sum(recent.map(of)) / Math.max(recent.length, 1);
  const [loads, others] = [mean((sample) => sample.queries), mean((sample) => sample.otherQueries)];
  const lag = recent.at(-1)?.lag;
  const covered = caches.find(({ coverage }) => coverage !== undefined);
  const bytes = sum(instances.map(({ memoryBytes }) => memoryBytes));
  return [
    figure('Product reads', count(productReads(instances)), 'a second; a list reads one for each item'),
    figure(
      'Hit ratio',
      percent(productReads(instances, hits) / productReads(instances)),
      'of those needed no load from Postgres',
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
      covered ? `of recent ${covered.name} reads were for keys now in memory` : 'no traffic yet',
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
