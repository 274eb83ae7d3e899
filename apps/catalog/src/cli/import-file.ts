import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { DataSource } from 'typeorm';
import { loadDatabaseConfig } from '../config.js';
import { findRunningService } from '../database/embedded/data-folder.js';
import { openDatabase } from '../database/open-database.js';
import { sizeOfFile } from '../import/files/open-table.js';
import { importCatalog, type ProgressListener } from '../import/import-catalog.js';
import { type ImportOptions, importOptionsSchema } from '../import/import-options.js';
import { describeReport, type ImportReport } from '../import/import-report.js';
import { wasImported } from '../import/imported-files.js';
import { type Answer, OpenQuestions, toArguments, toShell } from '../import/questions.js';
import type { ImportFlags } from './import-flags.js';
import { upload } from './import-upload.js';
import { progressBar } from './progress-bar.js';

/** An import that is done by then shows no progress. */
const QUIET_MS = 1_000;

/** `preheat import`. While the embedded service runs it alone can reach the database, so it gets the file. */
export async function importFile(file: string, flags: ImportFlags): Promise<void> {
  const options = parseFlags(flags);
  await sizeOfFile(file); // Refuses a missing file before a database is opened for nothing.
  const config = loadDatabaseConfig();
  const service = config.DATABASE_URL === undefined && (await findRunningService());
  if (service) return withProgress('Uploading', (onProgress) => upload(service, file, flags, onProgress));

  const database = await openDatabase(config);
  await importInto(database.dataSource, file, options).finally(() => database.close());
  // Running instances may lag a commit by this much. Once the command has ended, they all serve the import.
  if (!database.embedded) await sleep(ms(config.MAX_STALENESS ?? '100ms'));
}

/** `preheat serve FILE`. A restart must not undo the edits that were made since the file was imported. */
export async function importIfNew(dataSource: DataSource, file: string, flags: ImportFlags): Promise<void> {
  const options = parseFlags(flags);
  await sizeOfFile(file);
  if (!(await wasImported(dataSource, file, options))) return importInto(dataSource, file, options);
  console.log(`${file} has not changed since it was imported. To import it anyway: preheat import ${file}`);
}

const importInto = (dataSource: DataSource, file: string, options: ImportOptions) =>
  withProgress('Reading', (onProgress) => importCatalog(dataSource, file, options, { onProgress }));

/** The answers go before a `--`, after which they would not count as flags. */
function thisCommandWith(answers: Answer[]): string {
  const typed = process.argv.slice(2);
  const end = typed.includes('--') ? typed.indexOf('--') : typed.length;
  return toShell(['npx', 'preheat', ...typed.toSpliced(end, 0, ...toArguments(answers))]);
}

function parseFlags(flags: ImportFlags): ImportOptions {
  const { data, error } = importOptionsSchema.safeParse(flags);
  if (!error) return data;
  const flagOf = (option: unknown) => String(option).replace(/[A-Z]/g, '-$&').toLowerCase();
  throw new Error(error.issues.map(({ path, message }) => `--${flagOf(path[0])}: ${message}`).join('\n'));
}

async function withProgress(
  step: string,
  run: (onProgress: ProgressListener) => Promise<ImportReport>,
): Promise<void> {
  const bar = progressBar('{step} {bar} {percentage}% {duration_formatted}');
  let share = 0;
  const payload = () => ({ step: share < 1 ? step : 'Merging' });
  const start = setTimeout(() => bar.start(1, share, payload()), QUIET_MS);
  try {
    const report = await run((latest) => bar.update((share = latest), payload()));
    bar.stop();
    console.log(describeReport(report));
  } catch (error) {
    throw error instanceof OpenQuestions ? new OpenQuestions(error.questions, thisCommandWith) : error;
  } finally {
    clearTimeout(start);
    bar.stop();
  }
}
