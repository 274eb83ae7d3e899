import type { Trace } from './api.js';
import { h, note, show } from './dom.js';
import { count } from './format.js';

type Read = Trace['reads'][number];

const SOURCES: Partial<Record<string, string>> = {
  memory: 'from memory',
  redis: 'from Redis',
  database: 'from Postgres',
  stale: 'marked stale',
  off: 'from Postgres, as the cache is off',
  filtered: 'refused by the filter',
};

/** Lists the keys by cache. Gives the one most worth a look: the first that memory did not answer, or else the first. */
export function showTrace({ instance, address, status, reads }: Trace): Read | undefined {
  const outcome = status === undefined ? 'gave no answer' : `answered ${status}`;
  const caches = [...new Set(reads.map(({ cache }) => cache))];
  show(
    '#reads',
    note(
      `GET ${address} ${outcome} on ${instance}, and read ${reads.length > 0 ? 'these keys:' : 'no cache.'}`,
    ),
    ...caches.map((name) =>
      describe(
        name,
        reads.filter(({ cache }) => cache === name),
      ),
    ),
  );
  const named = reads.filter(({ key }) => key !== undefined);
  return named.find(({ source }) => source !== 'memory') ?? named[0];
}

function describe(cache: string, reads: readonly Read[]): HTMLElement {
  const shares = [...new Set(reads.map(({ source }) => source))].map(
    (source) =>
      `${count(reads.filter((read) => read.source === source).length)} ${SOURCES[source] ?? source}`,
  );
  const keys = reads.map(
    ({ key }) =>
      key !== undefined && h('button', { class: 'link', 'data-cache': cache, 'data-key': key }, key),
  );
  return h(
    'section',
    { 'aria-label': `Keys of ${cache}` },
    h('h3', {}, `${cache} `, h('small', {}, shares.join(', '))),
    h('div', { class: 'keys' }, ...keys),
  );
}
