import { InvalidSaleError, type SaleRequest } from '../../warmup/sale/sale-request.js';
import { z } from '../../zod.js';
import { firstFew } from '../first-few.js';
import { type Choice, type DashboardSubject, type KeyGroup, optionFor } from './subject.js';

/** The form's fields as they were typed, but for the times, which only the browser can put in UTC. */
export const warmupForm = z.object({
  cache: z.string(),
  /** `top`, `keys`, or the name of a group. */
  by: z.string(),
  which: z.string().trim(),
  ratePerSecond: z.string().trim().default(''),
  startAt: z.string().optional(),
  keepUntil: z.string().optional(),
});

export async function saleRequestOf(
  { by, which, ratePerSecond, ...rest }: z.output<typeof warmupForm>,
  subject: DashboardSubject | undefined,
): Promise<SaleRequest> {
  const noun = subject?.noun ?? `${rest.cache} key`;
  const group = subject?.groups?.find(({ name }) => name === by);
  const selection = group ? await ofGroup(group, which) : (by === 'top' ? top : listed)(which, noun);
  const rate = ratePerSecond ? wholeNumber('ratePerSecond', ratePerSecond) : undefined;
  return { ...rest, ...selection, ratePerSecond: rate };
}

function top(typed: string, noun: string) {
  const amount = wholeNumber('top', typed);
  return { top: amount, label: `The top ${amount.toLocaleString('en')} ${noun}s` };
}

/** A space parts numbers, but may belong to any other key. */
function listed(typed: string, noun: string) {
  const keys = typed
    .split(/[,;]/)
    .flatMap((item) => (/^[\d\s]+$/.test(item) ? item.split(/\s+/) : item.trim()))
    .filter(Boolean);
  if (keys.length === 0) throw new InvalidSaleError('keys', 'type one or more, such as 1, 2, 3');

  return { keys, label: `The ${noun}${keys.length > 1 ? 's' : ''} ${firstFew(keys)}` };
}

async function ofGroup(group: KeyGroup, typed: string) {
  const { id, name } = await onlyChoice(group, typed);
  return { keys: await group.keysOf(id), label: `The ${group.name} ${name}` };
}

async function onlyChoice(group: KeyGroup, typed: string): Promise<Choice> {
  const picked = /\(#([^()]+)\)$/.exec(typed)?.[1];
  const found = await group.search(picked ?? typed);
  const isTyped = (name?: string) => name?.toLowerCase() === typed.toLowerCase();
  const named = found.filter(({ name, ownName }) => isTyped(name) || isTyped(ownName));
  const byId = found.filter(({ id }) => id === (picked ?? typed));
  const exact = [...new Set([...named, ...byId])];
  const [only, another] = exact.length > 0 || picked ? exact : found;
  if (!only) throw new InvalidSaleError('keys', `there is none called "${typed}"`);
  if (!another) return only;
  const fault = `"${typed}" could be ${optionFor(only)} or ${optionFor(another)}. Pick one from the list`;
  throw new InvalidSaleError('keys', fault);
}

/** "1.000" is one to some people and a thousand to others, so it is neither. */
function wholeNumber(field: string, typed: string): number {
  if (/^(\d+|\d{1,3}([\s,_']\d{3})+)$/.test(typed)) return Number(typed.replaceAll(/\D/g, ''));
  throw new InvalidSaleError(field, `"${typed}" is not a plain whole number. Type digits only, such as 1000`);
}
