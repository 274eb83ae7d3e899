import iconv from 'iconv-lite';
import { z } from 'zod';
import { isCurrency } from './formats/currencies.js';
import { FIELDS, fieldNamed, type ColumnMap } from './formats/fields.js';
import { quote } from './import-error.js';
import { LIMITS } from './limits.js';

/** A comma starts a new pair only before `word=`, so that a column's name may hold one. */
const BETWEEN_PAIRS = /,(?=\s*[\w-]+\s*=)/;

const columnMap = z.union([z.string(), z.array(z.string())]).transform((given, context) => {
  const map: ColumnMap = {};
  for (const pair of [given].flat().flatMap((text) => text.split(BETWEEN_PAIRS))) {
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
  decimal: z.enum(['point', 'comma']).optional().describe('The decimal mark, for numbers such as 1,234'),
  encoding: z
    .string()
    .refine((name) => iconv.encodingExists(name), 'Use the name of an encoding, such as windows-1252 or gbk.')
    .optional()
    .describe("The text's encoding, in place of the detected one"),
  dryRun: flag.optional().describe('Report what would change, and change nothing'),
  unpublishMissing: flag.optional().describe("Unpublish the shop's products that the file does not have"),
});

export type ImportOptions = z.output<typeof importOptionsSchema>;
