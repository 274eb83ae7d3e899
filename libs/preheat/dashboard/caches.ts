import type { Status } from 'nestjs-preheat';
import { call } from './api.js';
import { alarming, badge, h, note, onButton, row, show, table } from './dom.js';
import { count, percent } from './format.js';
import { attempt } from './forms.js';
import { allReads, hits } from './levels.js';

const ALL = '*';

export function setUpSwitches(refresh: () => Promise<void>): void {
  onButton('#board', ({ switch: cache, to }) => {
    if (cache === undefined) return;
    const enabled = to === 'on';
    const what = cache === ALL ? 'all caching' : `"${cache}"`;
    if (!enabled && !confirm(`Switch ${what} off on every instance? Postgres will get all of its reads.`))
      return;
    void attempt('#caches-card output', () => call('PUT', 'switch', { cache, enabled }).then(refresh));
  });
}

export function switchFor(cache: string, { switchedOff }: Status): HTMLElement {
  const to = switchedOff.includes(cache) ? 'on' : 'off';
  const [name, text] = cache === ALL ? ['all', `Switch all ${to}`] : [cache, `Switch ${to}`];
  const attributes = { 'data-switch': cache, 'data-to': to, 'aria-label': `Switch ${name} ${to}` };
  return h('button', attributes, to === 'off' ? `${text}…` : text);
}

export function showCaches(status: Status): void {
  const { caches, switchedOff } = status;
  const rows = caches.map(({ name, policy, entries, reads, origin, missedChanges, isFailing, isOff }) => [
    name,
    isOff ? badge('warn', 'off') : isFailing ? badge('bad', 'loads failing') : badge('quiet', policy),
    count(entries),
    count(allReads(reads)),
    percent(hits(reads) / allReads(reads)),
    count(origin.loads),
    alarming(origin.failures),
    alarming(missedChanges),
    switchFor(name, status),
  ]);
  const unlisted = switchedOff
    .filter((name) => name !== ALL && !caches.some((cache) => cache.name === name))
    .map((name) => [name, badge('warn', 'off'), '', '', '', '', '', '', switchFor(name, status)]);
  const headings = [
    'Cache',
    'Policy',
    'Entries',
    'Reads',
    'Hit ratio',
    'Loads',
    'Failed',
    'Missed changes',
    '',
  ];
  show('#caches', table(headings, [...rows, ...unlisted]));
  show(
    '#all-caches',
    row(note('A switch holds on every instance, and outlasts restarts.'), switchFor(ALL, status)),
  );
}
