import iconv from 'iconv-lite';
import { IANAZone } from 'luxon';
import { z } from 'zod';
import { FIELDS, type ColumnMap } from './headers/fields.js';
import { fieldNamed } from './headers/header.js';
import { quote } from './import-error.js';
import { LIMITS } from './limits.js';
import type { Answer } from './questions.js';
import { DECIMAL_MARKS } from './values/amounts.js';
import { isCurrency } from './values/currencies.js';
import { DATE_ORDERS } from './values/dates.js';

/** A comma starts a new pair only before `word=`, so that a column's name may hold one. */
const BETWEEN_PAIRS = /,(?=\s*[a-z][\w-]*\s*=)/i;

const repeatable = z.union([z.string(), z.array(z.string())]).transform((given) => [given].flat());

const columnMap = repeatable.transform((given, context) => {
  const map: ColumnMap = {};
  for (const pair of given.flatMap((text) => text.split(BETWEEN_PAIRS))) {
    const [, name = '', column = ''] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    const field = fieldNamed(name);
    if (field) map[field] = column.trim();
    else context.addIssue(`${quote(pair)} is not FIELD=COLUMN. The fields are ${FIELDS.join(', ')}.`);
  }
  return map;
});

const flag = z.union(
  [z.boolean(), z.literal('').transform(() => true), z.stringbool()],
  'Use true or false.',
);

/** The options of the command, which are also the upload's query. */
export const importOptionsSchema = z.strictObject({
  shop: z
    .string()
    .trim()
    .max(LIMITS.labelCharacters)
    .regex(/^\P{Cc}+$/u, 'Give a name or an id.')
    .optional()
    .describe("The shop's name or id"),
  currency: z
    .string()
    .toUpperCase()
    .refine(isCurrency, 'Use an ISO 4217 code, such as EUR.')
    .optional()
    .describe('The currency of prices that name none'),
  map: columnMap.optional().describe('FIELD=COLUMN pairs, such as name=Artikel,price=Preis'),
  ignore: repeatable.optional().describe('A column to leave out'),
  decimal: z.enum(DECIMAL_MARKS).optional().describe('The decimal mark, for numbers such as 1,234'),
  dates: z.enum(DATE_ORDERS).optional().describe('The order in dates such as 01/02/2030'),
  timeZone: z
    .string()
    .refine((name) => IANAZone.isValidZone(name), 'Use the name of a time zone, such as Europe/Berlin.')
    .optional()
    .describe('The zone of sale dates that name none; UTC by default'),
  source: z
    .enum(['same', 'other'])
    .optional()
    .describe("Whether the file's ids are those that earlier imports gave, where the names leave it open"),
  encoding: z
    .string()
    .refine((name) => iconv.encodingExists(name), 'Use the name of an encoding, such as windows-1252 or gbk.')
    .optional()
    .describe("The text's encoding, in place of the detected one"),
  dryRun: flag.optional().describe('Report what would change, and change nothing'),
  unpublishMissing: flag.optional().describe("Unpublish the shop's products that the file does not have"),
});

export type ImportOptions = z.output<typeof importOptionsSchema>;

export function withAnswer(options: ImportOptions, { option, value }: Answer): ImportOptions {
  const { map, ignore = [], ...others } = importOptionsSchema.parse({ [option]: value });
  return {
    ...options,
    ...others,
    map: map ? { ...options.map, ...map } : options.map,
    ignore: [...(options.ignore ?? []), ...ignore],
  };
}
