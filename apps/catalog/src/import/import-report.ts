import { z } from 'zod';
import { PLATFORM_NAMES, PLATFORMS } from './headers/platforms.js';
import { quoteAll } from './import-error.js';

const skipSchema = z.object({ line: z.int(), reason: z.string() });

export const importReportSchema = z.object({
  format: z.enum(PLATFORM_NAMES),
  encoding: z.string().nullable().describe('Null for a workbook'),
  dryRun: z.boolean(),
  added: z.int().describe('Products'),
  changed: z.int().describe('Products'),
  unchanged: z.int().describe('Products'),
  unpublished: z.int().describe('Products'),
  drafts: z.int().describe('The imported products that the file hides'),
  rows: z
    .object({ total: z.int(), titles: z.int(), products: z.int(), variants: z.int(), pictures: z.int() })
    .describe(
      'The rows that are not empty, less the header. With `skipped`, the other four add up to `total`.',
    ),
  skipped: z.int().describe('Rows of the file'),
  skips: z.array(skipSchema),
  shops: z.array(z.string()),
  replacedSample: z.boolean(),
  notes: z.array(z.string()),
});

export type Skip = z.infer<typeof skipSchema>;
export type ImportReport = z.infer<typeof importReportSchema>;

/** What an import did to the catalog. */
export type Outcome = Omit<ImportReport, 'format' | 'encoding' | 'dryRun' | 'rows'> & {
  rows: Omit<ImportReport['rows'], 'total' | 'titles'>;
};

const count = (amount: number) => amount.toLocaleString('en');

function describeRows({ rows, skipped }: ImportReport): string {
  const uses = {
    'above the header': rows.titles,
    'for products': rows.products,
    'for variants': rows.variants,
    'for pictures': rows.pictures,
    skipped,
  };
  const parts = Object.entries(uses).flatMap(([use, amount]) =>
    amount > 0 ? `${count(amount)} ${use}` : [],
  );
  return `Rows: ${count(rows.total)}, of which ${parts.join(', ')}.`;
}

export function describeReport(report: ImportReport): string {
  const { added, changed, unchanged, unpublished, skipped, skips, shops } = report;
  const source = `${PLATFORMS[report.format].title}${report.encoding ? ` (${report.encoding})` : ''}`;
  return [
    report.dryRun && 'Dry run: nothing was changed. This is what an import would report.',
    `Imported ${source} into ${quoteAll(shops)}.`,
    `${count(added)} added, ${count(changed)} changed, ${count(unchanged)} unchanged, ${count(skipped)} skipped.`,
    describeRows(report),
    report.drafts > 0 && `${count(report.drafts)} not shown to shoppers, as the file hides them.`,
    unpublished > 0 && `${count(unpublished)} unpublished, as the file no longer offers them.`,
    report.replacedSample && 'The sample catalog was removed.',
    ...report.notes,
    ...skips.map(({ line, reason }) => `  Skipped line ${line}: ${reason}`),
    skipped > skips.length && `  … and ${count(skipped - skips.length)} more.`,
  ]
    .filter(Boolean)
    .join('\n');
}
