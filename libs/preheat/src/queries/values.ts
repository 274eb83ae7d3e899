import utils from 'pg/lib/utils.js';

/** A parameter as pg will spell it. An array stays one, so that its items can be told apart. */
export type Value = string | null | Buffer | readonly Value[];

/** A copy that the caller cannot alter. It is what is sent too, so the key and the statement cannot differ. */
export const valuesOf = (given: readonly unknown[]): Value[] => [...given].map(valueOf);

function valueOf(given: unknown): Value {
  if (typeof given === 'string') return given;
  if (Array.isArray(given)) return valuesOf(given as unknown[]);
  const value = utils.prepareValue(given);
  return Buffer.isBuffer(value) ? Buffer.from(value) : value;
}

/** The reverse of `JSON.stringify`. */
export const parseValues = (text: string) =>
  JSON.parse(text, (_, part: { type?: string; data: number[] } | null) =>
    part?.type === 'Buffer' ? Buffer.from(part.data) : part,
  ) as Value[];
