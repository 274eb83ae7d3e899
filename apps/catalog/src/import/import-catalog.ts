import { resolve } from 'node:path';
import type { DataSource } from 'typeorm';
import type { ImportOptions } from './import-options.js';
import type { ImportReport } from './import-report.js';
import { digestOf, rememberFile } from './imported-files.js';
import { mergeUpdates } from './merge/merge-updates.js';
import { mergeProducts } from './merge/merge.js';
import { Session, type Deadlines } from './merge/session.js';
import { stage } from './merge/staging.js';
import { ProductFile } from './product-file.js';

/** Told the share of the file that is read, from 0 to 1. After 1 comes the merge. */
export type ProgressListener = (shareRead: number) => void;

interface Circumstances {
  /** What the file is remembered as, if its path is a temporary one. */
  name?: string;
  onProgress?: ProgressListener;
  deadlines?: Deadlines;
}

/**
 * Imports a product file in one transaction: its rows stream into temporary tables, and a few set-based
 * statements merge those into the catalog. Rejects with an `ImportError` if the file is at fault.
 */
export async function importCatalog(
  dataSource: DataSource,
  path: string,
  options: ImportOptions = {},
  { name = resolve(path), onProgress, deadlines }: Circumstances = {},
): Promise<ImportReport> {
  let file = await ProductFile.open(path, options);
  const digest = await digestOf(path, options);
  const dryRun = options.dryRun ?? false;

  for (;;) {
    const { table, columns, layout } = file;
    const session = new Session(dataSource, dryRun, deadlines);
    try {
      await session.begin();
      await stage(session, file.batches(), () => onProgress?.(table.shareRead()));
      const corrected = file.corrected();
      if (corrected) {
        file = corrected;
        continue;
      }

      await session.takeTurn();
      const merge = columns.givesProducts ? mergeProducts : mergeUpdates;
      const outcome = await merge(session, layout.gives, options, file.asked);
      await rememberFile(session, name, options, digest);
      if (!dryRun) await session.commit(outcome.added);
      const notes = [...file.notes, ...outcome.notes];
      const rows = { ...file.rows, ...outcome.rows };
      return { format: columns.format, encoding: table.encoding, dryRun, ...outcome, rows, notes };
    } finally {
      await session.end();
    }
  }
}
