import type { Sample, Status } from 'nestjs-preheat';
import { badge, h, show } from './dom.js';
import { count, duration, percent, plural, rate, size } from './format.js';
import { allReads, hits, sum } from './levels.js';

const RECENT_SECONDS = 3;

export function showOverview(status: Status): void {
  const { instances, scope, redis } = status;
  const troubles = new Set(instances.flatMap((instance) => instance.troubles));
  const health = instances.some(({ isReady }) => !isReady)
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

function figuresOf({ history, instances, caches, memory, feed }: Status): HTMLElement[] {
  const recent = history.slice(-RECENT_SECONDS);
  const mean = (of: (sample: Sample) => number) => sum(recent.map(of)) / Math.max(recent.length, 1);
  const lag = recent.at(-1)?.lag;
  const covered = caches.find(({ coverage }) => coverage !== undefined);
  const bytes = sum(instances.map(({ memoryBytes }) => memoryBytes));
  return [
    figure('Reads', count(mean(allReads)), 'a second'),
    figure('Hit ratio', percent(mean(hits) / mean(allReads)), 'answered with no load'),
    figure('Database queries', rate(mean(({ queries }) => queries)), 'a second'),
    figure(
      'Feed lag',
      lag === undefined ? 'idle' : duration(lag),
      `the bound is ${duration(feed.maxStaleness)}`,
    ),
    figure(
      'Coverage',
      percent(covered?.coverage),
      covered ? `of recent ${covered.name} reads` : 'no traffic yet',
    ),
    figure('Memory', size(bytes), `of ${size(memory.capacity * instances.length)}`),
  ];
}

const figure = (name: string, value: string, remark: string) =>
  h('div', {}, h('dt', {}, name), h('dd', {}, h('strong', {}, value), h('small', {}, remark)));
