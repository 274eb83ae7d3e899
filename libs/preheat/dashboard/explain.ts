import type { Explanation, Status, TierExplanation } from 'nestjs-preheat';
import { call, type Trace } from './api.js';
import { badge, find, h, note, onButton, row, show, type Tone } from './dom.js';
import { duration, plural } from './format.js';
import { actFor, onSubmit } from './forms.js';
import { showTrace } from './trace.js';

const TONES: Record<TierExplanation['verdict'], Tone> = {
  valid: 'good',
  due: 'info',
  changed: 'warn',
  expired: 'warn',
  unverified: 'info',
  corrupt: 'bad',
  none: 'quiet',
};
/** An answer older than this says how old it is. */
const RECENT_MS = 2_500;

const cacheChoice = find<HTMLSelectElement>('#explain select');
let status: Status | undefined;
/** The key that is shown. Behind a load balancer any instance may answer, so each one's last answer is kept. */
let shown: { path: string; answers: Map<string, { explanation: Explanation; at: number }> } | undefined;

export function offerCaches(latest: Status): void {
  status = latest;
  show('#explain select', ...latest.caches.map(({ name }) => h('option', {}, name)));
  showKeyInputs();
}

export function setUpExplain(): void {
  cacheChoice.addEventListener('change', showKeyInputs);
  onSubmit('#explain', () => explain(cacheChoice.value, typedKey()));
  onSubmit('#trace', async ({ address }) => {
    show('#reads');
    const first = showTrace(await call<Trace>('POST', 'traces', { address }));
    if (first) pick(first);
  });
  onButton('#hot-keys', pick);
  onButton('#reads', pick);
  onButton('#explanation', ({ cache = '', key = '' }) =>
    actFor('#explain', async () => {
      await call('DELETE', pathOf(cache, key));
      await explain(cache, key);
    }),
  );
}

function pick({ cache = '', key = '' }: { cache?: string; key?: string }): void {
  cacheChoice.value = cache;
  showKeyInputs();
  const parts = keyFields().length > 0 ? (JSON.parse(key) as string[]) : [key];
  keyInputs().forEach((input, index) => (input.value = parts[index] ?? ''));
  actFor('#explain', () => explain(cache, key));
}

const pathOf = (cache: string, key: string) => `entry?${new URLSearchParams({ cache, key })}`;
const keyFields = () => status?.caches.find(({ name }) => name === cacheChoice.value)?.keyFields ?? [];
const keyInputs = () => [...document.querySelectorAll<HTMLInputElement>('#key-inputs input')];

/** A composite key gets an input for each of its fields, any of which may be empty text. */
function showKeyInputs(): void {
  const fields = keyFields().length > 0 ? keyFields() : ['Key'];
  if (
    keyInputs()
      .map(({ name }) => name)
      .join() === fields.join()
  )
    return;
  show('#key-inputs', ...fields.map((field) => h('label', {}, field, h('input', { name: field }))));
}

function typedKey(): string {
  const parts = keyInputs().map(({ name, value }) => [name, value.trim()] as const);
  return keyFields().length > 0 ? JSON.stringify(Object.fromEntries(parts)) : (parts[0]?.[1] ?? '');
}

async function explain(cache: string, key: string): Promise<void> {
  shown = { path: pathOf(cache, key), answers: new Map() };
  try {
    await showExplanation();
  } catch (error) {
    shown = undefined;
    show('#explanation');
    throw error;
  } finally {
    find(shown ? '#explanation' : '#explain').scrollIntoView({ block: 'nearest' });
  }
}

export async function showExplanation(): Promise<void> {
  const asked = shown;
  if (!asked) return;
  const latest = await call<Explanation>('GET', asked.path);
  if (asked !== shown) return;
  const { answers } = asked;
  const running = new Set(status?.instances.map(({ name }) => name));
  for (const name of answers.keys()) if (!running.has(name)) answers.delete(name);
  answers.set(latest.instance, { explanation: latest, at: Date.now() });

  const { cache, key, tier, isOff, isFiltered, redis } = latest;
  const memories = [...answers]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, { explanation, at }]) => level(`Memory of ${name}`, explanation.memory, Date.now() - at));
  const unheard = running.size - answers.size;
  show(
    '#explanation',
    row(
      h('h3', {}, `${cache} ${key}`),
      tier !== undefined && badge('info', `tier ${tier}`),
      h('button', { 'data-cache': cache, 'data-key': key }, 'Invalidate'),
    ),
    isOff &&
      row(h('p', {}, 'Every read goes to the loader, whatever is held.'), badge('warn', 'switched off')),
    isFiltered &&
      row(
        h('p', {}, 'No such row exists. The existence filter answers with no query.'),
        badge('warn', 'not found'),
      ),
    ...memories,
    unheard > 0 &&
      note(`Each instance has its own memory, and ${plural(unheard, 'other')} did not get this question.`),
    level('Redis', redis, 0),
  );
}

function level(name: string, { verdict, reason, entry }: TierExplanation, answerAge: number): HTMLElement {
  const isNotFound = entry?.isAbsence && (verdict === 'valid' || verdict === 'due');
  return h(
    'section',
    { 'aria-label': name },
    row(h('h3', {}, name), isNotFound ? badge('warn', 'not found') : badge(TONES[verdict], verdict)),
    h('p', {}, reason),
    entry && note(describe(entry, verdict)),
    entry && entry.dependsOn.length > 0 && note(`Depends on ${entry.dependsOn.join('; ')}`),
    answerAge > RECENT_MS && note(`As of ${duration(answerAge)} ago, when this instance last answered.`),
  );
}

function describe(entry: NonNullable<TierExplanation['entry']>, verdict: TierExplanation['verdict']): string {
  const { isAbsence, age, lifeLeft } = entry;
  // A pin does not lengthen the life of a "not found", nor of a price that ends at a set time.
  const isPinned = entry.isPinned && !isAbsence && verdict !== 'expired';
  const life = lifeLeft > 0 ? `${duration(lifeLeft)} of life left` : `${duration(-lifeLeft)} past its life`;
  return `${isAbsence ? 'Looked for' : 'Loaded'} ${duration(age)} ago, ${isPinned ? 'pinned, so it does not age' : life}`;
}
