import { createHash, hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import type { DataSource } from 'typeorm';
import type { ImportOptions } from './import-options.js';
import type { Session } from './merge/session.js';

/** Stands for a file's content, together with the options that it is read with. */
export async function digestOf(path: string, options: ImportOptions): Promise<string> {
  const digest = createHash('sha256').update(JSON.stringify(options));
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) digest.update(chunk);
  return digest.digest('hex');
}

/**
 * Only the latest content is kept for a name and its options, so a file that is changed back is imported again.
 * An import with other options is remembered beside it: a restart with the old ones must not undo that import.
 */
export async function rememberFile(
  session: Session,
  name: string,
  options: ImportOptions,
  digest: string,
): Promise<void> {
  await session.run(
    'INSERT INTO imported_files VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET digest = excluded.digest',
    [hash('sha256', JSON.stringify([name, options])), digest],
  );
}

export async function wasImported(
  dataSource: DataSource,
  path: string,
  options: ImportOptions,
): Promise<boolean> {
  const digest = await digestOf(path, options);
  const rows = await dataSource.query<unknown[]>('SELECT FROM imported_files WHERE digest = $1', [digest]);
  return rows.length > 0;
}
