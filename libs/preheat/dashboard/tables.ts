import type { HotKey, Instance, Status } from 'nestjs-preheat';
import type { DashboardStatus } from './api.js';
import { alarming, badge, bar, type Child, h, note, row, show, table } from './dom.js';
import { count, duration, size } from './format.js';
import { mainReads, readsLabel, sum } from './levels.js';

const HOT_KEYS_SHOWN = 10;

export function showTables(status: DashboardStatus): void {
  show('.own', `on ${status.instances.find(({ id }) => id === status.instance)?.name}`);
  show('#hot-keys', hotKeysOf(status), ...tierLegendsOf(status));
  show('#guards', ...guardsOf(status).map(([name, value]) => row(h('dt', {}, name), h('dd', {}, value))));
  show('#instances', instancesOf(status));
}

function hotKeysOf({ hotKeys }: Status): HTMLElement {
  const top = hotKeys.toSorted((a, b) => b.reads - a.reads).slice(0, HOT_KEYS_SHOWN);
  if (top.length === 0) return note('No reads have been counted lately.');
  const cells = ({ cache, key, reads, isHot, tier }: HotKey) => [
    h('span', {}, `${cache} `, h('button', { class: 'link', 'data-cache': cache, 'data-key': key }, key)),
    bar(isHot ? 'accent' : 'quiet', reads, top[0]?.reads ?? 0, isHot ? 'hot' : 'below the threshold'),
    count(reads),
    tier === undefined ? '–' : badge('info', tier),
  ];
  return table(['Key', 'Heat', 'Reads', 'Tier'], top.map(cells));
}

function tierLegendsOf({ caches }: Status): HTMLElement[] {
  return caches
    .filter(({ tiers }) => tiers.length > 0)
    .map(({ name, tiers }) => {
      const rules = tiers.map(
        (tier, index) =>
          `${tier.name} is the ${index === 0 ? 'top' : 'next'} ${count(tier.size)}, every ${duration(tier.every)}`,
      );
      return note(`The most-read ${name} keys are reloaded by tier: ${rules.join('; ')}.`);
    });
}

function guardsOf(status: Status): [string, Child][] {
  const { breakers, redis, bulkhead, singleFlight, lease, filters, caches, memory } = status;
  const breaker = (isOpen: boolean) => (isOpen ? badge('bad', 'open') : badge('good', 'closed'));
  const redisStates = { up: breaker(false), down: breaker(true), off: badge('quiet', 'no Redis') };
  const built = filters.filter(({ isBuilt }) => isBuilt);
  return [
    ['Postgres breaker', breaker(breakers.postgres)],
    ['Redis breaker', redisStates[redis.state]],
    ['Queries in flight', `${bulkhead.inFlight} of ${bulkhead.concurrency}, peak ${bulkhead.peakInFlight}`],
    ['Keys queued', count(bulkhead.queuedKeys)],
    ['Turned away by the bulkhead', alarming(bulkhead.refusals)],
    ['Joined a running load', count(singleFlight.joined)],
    ['Waited on a lease', count(lease.waits)],
    [
      'Existence filters built',
      `${built.length} of ${filters.length}, ${size(sum(built.map(({ bytes }) => bytes)))}`,
    ],
    ['Absent keys filtered', count(sum(caches.map(({ reads }) => reads.filtered)))],
    ['Evicted from memory', count(memory.evictions)],
  ];
}

function instancesOf(status: DashboardStatus): HTMLElement {
  const { instances, lostInstances } = status;
  const stateOf = ({ isReady, troubles }: Instance) =>
    !isReady
      ? badge('info', 'warming')
      : troubles.length > 0
        ? badge('warn', 'degraded')
        : badge('good', 'ready');
  const lagOf = ({ feed }: Instance) =>
    !feed.isUp ? badge('bad', duration(feed.lag)) : feed.isIdle ? 'idle' : duration(feed.lag);
  return table(
    ['Instance', 'State', 'Up for', `${readsLabel(status)} a second`, 'Feed lag', 'Entries', 'Memory'],
    [
      ...instances.map((instance) => [
        instance.name,
        stateOf(instance),
        duration(instance.uptime),
        count(mainReads(status, [instance])),
        lagOf(instance),
        count(instance.entries),
        size(instance.memoryBytes),
      ]),
      ...lostInstances.map(({ name, silentFor }) => [name, badge('bad', `lost ${duration(silentFor)} ago`)]),
    ],
  );
}
