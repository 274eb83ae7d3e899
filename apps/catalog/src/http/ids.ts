import { InvalidInputError } from './faults.js';

const LARGEST_BIGINT = '9223372036854775807';
const PLAIN_ID = /^[1-9]\d{0,17}$/;

export const ID_RULE = `must be a whole number from 1 to ${LARGEST_BIGINT}`;

/** The one spelling of an id (`007` is `7`), or nothing if the text is not an id. */
export function canonicalId(text: string): string | undefined {
  if (PLAIN_ID.test(text)) return text;
  if (text.length > LARGEST_BIGINT.length) return undefined;
  const digits = /^0*([1-9]\d*)$/.exec(text)?.[1];
  return digits?.length === LARGEST_BIGINT.length && digits > LARGEST_BIGINT ? undefined : digits;
}

export function parseId(text: string, field = 'id'): string {
  const id = canonicalId(text);
  if (id === undefined) throw new InvalidInputError({ field, message: ID_RULE });
  return id;
}
