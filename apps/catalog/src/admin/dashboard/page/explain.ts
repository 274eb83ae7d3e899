import type { Explanation, Holding, Status } from 'nestjs-preheat';
import { actFor, badge, find, h, note, onButton, onSubmit, row, show, type Tone } from './dom.js';
import { duration } from './format.js';
import { call } from './session.js';

const TONES: Record<Holding['verdict'], Tone> = {
  valid: 'good',
  due: 'info',
  changed: 'warn',
  expired: 'warn',
  unverified: 'info',
  corrupt: 'bad',
  none: 'quiet',
};

/** Of the key that is shown, and kept up to date. */
let path: string | undefined;

export function offerCaches({ caches }: Status): void {
  show('#explain select', ...caches.map(({ name }) => h('option', {}, name)));
}

export function setUpExplain(): void {
  onSubmit('#explain', ({ cache = '', key = '' }) => explain(cache, key.trim()));
  onButton('#hot-keys', ({ cache = '', key = '' }) => {
    find<HTMLSelectElement>('#explain select').value = cache;
    find<HTMLInputElement>('#explain input').value = key;
    find('#explain').scrollIntoView({ block: 'nearest', behavior: 'smooth' });
    actFor('#explain', () => explain(cache, key));
  });
  onButton('#explanation', ({ cache = '', key = '' }) =>
    actFor('#explain', async () => {
      await call('POST', `caches/${cache}/invalidate`, { keys: [key] });
      await explain(cache, key);
    }),
  );
}

async function explain(cache: string, key: string): Promise<void> {
  path = `caches/${cache}/explain?key=${encodeURIComponent(key)}`;
  await showExplanation().catch((error: unknown) => {
    path = undefined;
    show('#explanation');
    throw error;
  });
}

export async function showExplanation(): Promise<void> {
  const asked = path;
  if (asked === undefined) return;
  const { cache, key, tier, isFiltered, memory, redis } = await call<Explanation>('GET', asked);
  if (asked !== path) return;
  show(
    '#explanation',
    row(
      h('h3', {}, `${cache} ${key}`),
      tier !== undefined && badge('info', `tier ${tier}`),
      h('button', { class: 'link', 'data-cache': cache, 'data-key': key }, 'Invalidate'),
    ),
    isFiltered && note('The existence filter knows that there is no such row, so a read costs no query.'),
    level('Memory', memory),
    level('Redis', redis),
  );
}

function level(name: string, { verdict, reason, entry }: Holding): HTMLElement {
  const title = row(h('h3', {}, name), badge(TONES[verdict], verdict));
  return h('section', { 'aria-label': name }, title, h('p', {}, reason), entry && note(describe(entry)));
}

function describe({ isAbsence, age, isPinned, lifeLeft }: NonNullable<Holding['entry']>): string {
  const life = lifeLeft > 0 ? `${duration(lifeLeft)} of life left` : `${duration(-lifeLeft)} past its life`;
  return `${isAbsence ? 'Found absent' : 'Loaded'} ${duration(age)} ago, ${isPinned ? 'pinned' : life}`;
}
