import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { RunningService } from '../database/embedded/data-folder.js';
import { sizeOfFile } from '../import/files/open-table.js';
import type { ProgressListener } from '../import/import-catalog.js';
import type { ImportReport } from '../import/import-report.js';
import { OpenQuestions, type Question } from '../import/questions.js';
import type { ImportFlags } from './import-flags.js';

/** Not `fetch`, which gives up on an answer after five minutes. */
export async function upload(
  service: RunningService,
  file: string,
  flags: ImportFlags,
  onProgress: ProgressListener,
): Promise<ImportReport> {
  const url = new URL('/admin/imports', service.url);
  for (const [name, values] of Object.entries(flags)) {
    for (const value of [values].flat()) url.searchParams.append(name, String(value));
  }
  const size = await sizeOfFile(file);
  const headers = { Authorization: `Bearer ${service.adminToken}`, 'Content-Length': size };
  const outgoing = request(url, { method: 'POST', headers, agent: false });
  const body = createReadStream(file);
  body.on('error', (error) => outgoing.destroy(error)).on('data', () => onProgress(body.bytesRead / size));
  body.pipe(outgoing);

  const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
  const answer = await json(response);
  if (response.statusCode === 200) return answer as ImportReport;
  const { detail, questions } = answer as { detail: string; questions?: Question[] };
  throw questions ? new OpenQuestions(questions) : new Error(detail);
}
