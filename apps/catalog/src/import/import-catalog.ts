import type { DataSource } from 'typeorm';
import type { ImportOptions } from './import-options.js';
import type { ImportReport } from './import-report.js';
import { merge } from './merge/merge.js';
import { Session } from './merge/session.js';
import { stage } from './merge/staging.js';
import { ProductFile } from './product-file.js';

/** Told the share of the file that is read, from 0 to 1. After 1 comes the merge. */
export type ProgressListener = (shareRead: number) => void;

/**
 * Imports a product file in one transaction: its rows stream into temporary tables, and a few set-based
 * statements merge those into the catalog. Rejects with an `ImportError` if the file is at fault.
 */
export async function importCatalog(
  dataSource: DataSource,
  path: string,
  options: ImportOptions = {},
  onProgress?: ProgressListener,
): Promise<ImportReport> {
  const file = await ProductFile.open(path, options);
  const dryRun = options.dryRun ?? false;
  const runner = dataSource.createQueryRunner('master');
  let decimal: ImportOptions['decimal'];
  try {
    const session = new Session(runner, dryRun);
    await session.begin();
    await stage(session, file.batches(), () => onProgress?.(file.table.shareRead()));
    decimal = file.amounts.verdict();
    if (!decimal) {
      const outcome = await merge(session, file.format.gives, options);
      if (!dryRun) await runner.commitTransaction();
      return {
        format: file.format.name,
        encoding: file.table.encoding,
        dryRun,
        ...outcome,
        notes: file.notes,
      };
    }
  } finally {
    // A rollback fails only on a lost connection, and the error that got us here says more.
    if (runner.isTransactionActive) await runner.rollbackTransaction().catch(() => undefined);
    await runner.release();
  }
  // The file turned out to write decimals with a comma, after a number had been read the other way.
  return importCatalog(dataSource, path, { ...options, decimal }, onProgress);
}
