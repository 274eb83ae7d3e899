import { KeyCheck } from 'nestjs-preheat';
import { InvalidInputError } from './faults.js';

const IDS = new KeyCheck().for('id');

export const ID_RULE = `must be a whole number from 1 to ${2n ** 63n - 1n}`;

/** The one spelling of an id (`007` is `7`), or nothing if the text is not an id. */
export function canonicalId(text: string): string | undefined {
  try {
    return IDS.spell(text);
  } catch {
    return undefined;
  }
}

export function parseId(text: string, field = 'id'): string {
  const id = canonicalId(text);
  if (id === undefined) throw new InvalidInputError({ field, message: ID_RULE });
  return id;
}
