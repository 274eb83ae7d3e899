import type { SaleJob } from 'nestjs-preheat';
import { call, type DashboardStatus, FieldFault, Outage } from './api.js';
import { find, h, note, show } from './dom.js';
import { capitalized, moment } from './format.js';
import { onSubmit } from './forms.js';
import { showSales } from './warmup-jobs.js';

/** The form takes times to the minute, so "now" can be this far in the past. */
const MINUTE = 60_000;
const ISO_TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

const form = find<HTMLFormElement>('#warm');
const cacheChoice = find<HTMLSelectElement>('#warm [name=cache]');
const kind = find<HTMLSelectElement>('#warm [name=by]');
const which = find<HTMLInputElement>('#warm [name=which]');
let subject: DashboardStatus['subject'];

const option = (value: string, text = value) => h('option', { value }, text);
const noun = () => subject?.noun ?? 'key';
const isGroup = () => subject?.groups.includes(kind.value) ?? false;

export function offerWarmups(status: DashboardStatus): void {
  subject = status.subject;
  const caches = status.caches.filter(
    ({ name, takesSales }) => takesSales && (!subject || name === subject.cache),
  );
  form.hidden = caches.length === 0;
  find('#no-warm').hidden = !form.hidden;
  find('#warm-cache').hidden = subject !== undefined;
  show('#warm [name=cache]', ...caches.map(({ name }) => option(name)));
  show(
    '#warm [name=by]',
    option('top', 'the top'),
    ...(subject?.groups ?? []).map((group) => option(group, `by ${group}`)),
    option('keys', `${noun()}s`),
  );
  show('#warm-rate', `${capitalized(noun())}s a second`);
}

export function setUpWarmupForm(): void {
  kind.addEventListener('change', prompt);
  which.addEventListener('input', offerChoices);
  onSubmit('#warm', async (fields) => {
    const { id } = await start(fields).catch((error: unknown) => {
      throw inTheFormsWords(error);
    });
    // An empty form cannot be sent, so a second click makes no second job. Nor does the next job inherit a time.
    form.reset();
    cacheChoice.value = fields.cache ?? '';
    prompt();
    show('#warm output', note(`Job ${id} was added, at the top of the list.`));
    await showSales().catch(() => {});
    find('.jobs').scrollTo({ top: 0 });
  });
}

async function start(fields: Partial<Record<string, string>>): Promise<SaleJob> {
  const [startAt, keepUntil] = [fields.startAt, fields.keepUntil].map((typed) =>
    typed ? new Date(typed) : undefined,
  );
  if (startAt && startAt.getTime() < Date.now() - MINUTE)
    throw new FieldFault(
      'startAt',
      `${moment(startAt)} has passed. Pick a later time, or leave it empty to start now`,
    );
  return call('POST', 'warmups', { ...fields, startAt, keepUntil });
}

function question(): [label: string, example: string] {
  if (isGroup()) return [capitalized(kind.value), 'Type its name'];
  if (kind.value === 'top') return ['How many', '1000'];
  return [subject ? `${capitalized(noun())} ids` : 'Keys', '1, 2, 3'];
}

function prompt(): void {
  const [label, example] = question();
  show('#warm-what', label);
  show('#warm output');
  Object.assign(which, { placeholder: example, value: '' });
  offerChoices();
}

function offerChoices(): void {
  const [by, q] = [kind.value, which.value];
  if (!isGroup()) return show('#warm-choices');
  const offer = (found: string[]) =>
    by === kind.value &&
    q === which.value &&
    show('#warm-choices', ...found.map((value) => option(value, '')));
  // Suggestions are a convenience. Sending the form says why they failed.
  call<string[]>('GET', `choices?${new URLSearchParams({ by, q })}`).then(offer, () => {});
}

/** The service names its own fields, and gives times in UTC. */
function inTheFormsWords(error: unknown): unknown {
  if (error instanceof Outage)
    return new Outage(
      `${error.message} The job may have been stored, so look at the list before you try again.`,
    );
  if (!(error instanceof FieldFault)) return error;
  const labels: Partial<Record<string, string>> = {
    top: question()[0],
    keys: question()[0],
    ratePerSecond: find('#warm-rate').textContent,
    startAt: 'Start at',
    keepUntil: 'Keep until',
  };
  const label = labels[error.field.replace(/\..*/, '')] ?? 'This warm-up';
  return new Error(
    `${label}: ${error.message.replaceAll(ISO_TIME, (time) => moment(time)).replace(/\.?$/, '.')}`,
  );
}
