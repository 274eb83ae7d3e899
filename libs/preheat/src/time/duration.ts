import ms from 'ms';
import { z } from '../zod.js';

/** A number and a unit: `'100ms'`, `'30s'`, `'10m'`, `'12h'`, `'7d'`. */
export type Duration = string;

const NEEDS_A_UNIT = "must be a duration with a unit, such as '500ms', '30s', '10m' or '12h'";

/** Reads a `Duration` as milliseconds. */
export const duration = z
  .string(NEEDS_A_UNIT)
  .regex(/^\d+(\.\d+)? ?(ms|s|m|h|d)$/, NEEDS_A_UNIT)
  .transform((text) => ms(text as ms.StringValue))
  .pipe(z.number().positive('must be longer than zero'));

export function toMilliseconds(text: Duration): number {
  const { data, error } = duration.safeParse(text);
  if (error) throw new RangeError(`${JSON.stringify(text)} ${error.issues[0]?.message}.`);
  return data;
}
