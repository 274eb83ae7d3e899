import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import type { DataSource } from 'typeorm';
import type { ImportOptions } from './import-options.js';
import type { Session } from './merge/session.js';

/** Stands for a file's content, together with the options that it is read with. */
export async function digestOf(path: string, options: ImportOptions): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify(options));
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) hash.update(chunk);
  return hash.digest('hex');
}

/** Only a name's latest content is kept, so a file that is changed back is imported again. */
export async function rememberFile(session: Session, path: string, digest: string): Promise<void> {
  await session.run(
    'INSERT INTO imported_files VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET digest = excluded.digest',
    [basename(path), digest],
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
