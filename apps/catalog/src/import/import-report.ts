import { quoteAll } from './import-error.js';

export interface Skip {
  line: number;
  reason: string;
}

/** Counts of products, but for `skipped`, which counts rows of the file. */
export interface Outcome {
  added: number;
  changed: number;
  unchanged: number;
  unpublished: number;
  skipped: number;
  skips: Skip[];
  shops: string[];
  replacedSample: boolean;
}

export interface ImportReport extends Outcome {
  format: 'shopify' | 'woocommerce' | 'table';
  /** Null for a workbook. */
  encoding: string | null;
  dryRun: boolean;
  notes: string[];
}

const FORMAT_NAMES = { shopify: 'a Shopify export', woocommerce: 'a WooCommerce export', table: 'a table' };

const count = (amount: number) => amount.toLocaleString('en');

export function describeReport(report: ImportReport): string {
  const { added, changed, unchanged, unpublished, skipped, skips, shops } = report;
  const source = `${FORMAT_NAMES[report.format]}${report.encoding ? ` (${report.encoding})` : ''}`;
  return [
    report.dryRun && 'Dry run: nothing was changed. This is what an import would report.',
    `Imported ${source} into ${quoteAll(shops)}.`,
    `${count(added)} added, ${count(changed)} changed, ${count(unchanged)} unchanged, ${count(skipped)} skipped.`,
    unpublished > 0 && `${count(unpublished)} unpublished, as the file does not have them.`,
    report.replacedSample && 'The sample catalog was removed.',
    ...report.notes,
    ...skips.map(({ line, reason }) => `  Skipped line ${line}: ${reason}`),
    skipped > skips.length && `  … and ${count(skipped - skips.length)} more.`,
  ]
    .filter(Boolean)
    .join('\n');
}
