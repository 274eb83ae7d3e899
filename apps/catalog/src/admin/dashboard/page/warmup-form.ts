import { find, h, onSubmit, show } from './dom.js';
import { moment } from './format.js';
import { call, Refusal } from './session.js';
import { showSales } from './warmup-jobs.js';

interface Choice {
  id: string;
  name: string;
}

const PROMPTS: Record<string, [label: string, example: string]> = {
  top: ['How many', '1000'],
  categoryId: ['Category', 'Type its name'],
  shopId: ['Shop', 'Type its name'],
  productIds: ['Product ids', '1, 2, 3'],
};
const OTHER_LABELS: Record<string, string> = {
  ratePerSecond: 'Products a second',
  startAt: 'Start at',
  keepUntil: 'Keep until',
};
/** The form takes times to the minute, so "now" can be this far in the past. */
const MINUTE = 60_000;

const form = find<HTMLFormElement>('#warm');
const kind = find<HTMLSelectElement>('#warm select');
const which = find<HTMLInputElement>('#warm [name=which]');

export function setUpWarmupForm(): void {
  kind.addEventListener('change', prompt);
  which.addEventListener('input', offerChoices);
  onSubmit('#warm', async ({ by = '', which: typed = '', ratePerSecond = '', startAt, keepUntil }) => {
    const request = {
      [by]: await selection(by, typed.trim()),
      ratePerSecond: ratePerSecond.trim() ? wholeNumber('ratePerSecond', ratePerSecond.trim()) : undefined,
      ...times(startAt, keepUntil),
    };
    await call('POST', 'warmups', request).catch((error: unknown) => {
      throw inTheFormsWords(error, request);
    });
    // An empty form cannot be sent, so a second click makes no second job. Nor does the next job inherit a time.
    form.reset();
    prompt();
    await showSales();
  });
}

function prompt(): void {
  const [label, example = ''] = PROMPTS[kind.value] ?? [];
  show('#warm-what', label);
  show('#warm output');
  Object.assign(which, { placeholder: example, value: '' });
  offerChoices();
}

const isByName = (by: string) => by === 'categoryId' || by === 'shopId';
const optionFor = ({ id, name }: Choice) => `${name} (#${id})`;
const choices = (by: string, text: string) =>
  call<Choice[]>('GET', `warmups/choices?${new URLSearchParams({ by, q: text })}`);

function offerChoices(): void {
  const [by, typed] = [kind.value, which.value];
  if (!isByName(by)) return show('#warm-choices');
  const offer = (found: Choice[]) =>
    by === kind.value &&
    typed === which.value &&
    show('#warm-choices', ...found.map((choice) => h('option', { value: optionFor(choice) })));
  // Suggestions are a convenience. Sending the form says why they failed.
  choices(by, typed).then(offer, () => {});
}

async function selection(by: string, typed: string): Promise<unknown> {
  if (by === 'top') return wholeNumber(by, typed);
  if (isByName(by)) return /\(#(\d+)\)$/.exec(typed)?.[1] ?? (await onlyChoice(by, typed));
  const ids = typed.split(/[\s,;]+/).filter(Boolean);
  const wrong = ids.find((id) => !/^0*[1-9]\d*$/.test(id));
  if (wrong !== undefined)
    throw fault(by, `"${wrong}" is not a product id. Type whole numbers, such as 1, 2, 3.`);
  return ids;
}

async function onlyChoice(by: string, typed: string): Promise<string> {
  const found = await choices(by, typed);
  const exact = found.filter(({ id, name }) => id === typed || name.toLowerCase() === typed.toLowerCase());
  const [only, another] = exact.length > 0 ? exact : found;
  if (!only) throw fault(by, `there is none called "${typed}".`);
  if (another)
    throw fault(
      by,
      `"${typed}" could be ${optionFor(only)} or ${optionFor(another)}. Pick one from the list.`,
    );
  return only.id;
}

/** "1.000" is one to some people and a thousand to others, so it is neither. */
function wholeNumber(field: string, typed: string): number {
  if (/^(\d+|\d{1,3}([\s,_']\d{3})+)$/.test(typed)) return Number(typed.replaceAll(/\D/g, ''));
  throw fault(field, `"${typed}" is not a plain whole number. Type digits only, such as 1000.`);
}

function times(start: string | undefined, end: string | undefined) {
  const [startAt, keepUntil] = [start, end].map((typed) => (typed ? new Date(typed) : undefined));
  if (startAt && startAt.getTime() < Date.now() - MINUTE)
    throw fault(
      'startAt',
      `${moment(startAt)} has passed. Pick a later time, or leave it empty to start now.`,
    );
  return { startAt, keepUntil };
}

function fault(field: string, message: string): Error {
  return new Error(`${PROMPTS[field]?.[0] ?? OTHER_LABELS[field] ?? 'This warm-up'}: ${message}`);
}

/** The service names its own fields, counts from zero, and gives times in UTC. */
function inTheFormsWords(error: unknown, request: Record<string, unknown>): unknown {
  const [first] = error instanceof Refusal ? error.faults : [];
  if (!first) return error;
  const [field = '', index] = first.field.split('.');
  if (index !== undefined)
    return fault(field, `"${(request[field] as string[])[Number(index)]}" is not a product id.`);
  return fault(field, `${first.message.replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => moment(time))}.`);
}
