import { createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Injectable } from '@nestjs/common';
import { Freshness } from 'nestjs-preheat';
import { DataSource } from 'typeorm';
import { ImportError } from './import-error.js';
import type { ImportOptions } from './import-options.js';
import type { ImportReport } from './import-report.js';
import { checkFileSize } from './limits.js';

@Injectable()
export class Uploads {
  /** Imports would queue in Postgres anyway, but each on a connection that reads need. */
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly dataSource: DataSource,
    private readonly freshness: Freshness,
  ) {}

  /** Saves the whole file first, so that a slow sender holds no transaction open. */
  async import(body: Readable, options: ImportOptions): Promise<ImportReport> {
    const folder = await mkdtemp(join(tmpdir(), 'preheat-upload-'));
    const file = join(folder, 'upload');
    try {
      await pipeline(withinLimit(body), createWriteStream(file));
      // The readers of files take 15 MB, and most instances never import anything.
      const { importCatalog } = await import('./import-catalog.js');
      const turn = this.queue.then(() => importCatalog(this.dataSource, file, options, { name: 'upload' }));
      this.queue = turn.catch(() => undefined);
      const report = await turn;
      await this.freshness.settle();
      return report;
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
}

/** Leaves the body open on a refusal, since closing it would also lose the answer. */
async function* withinLimit(body: Readable): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      checkFileSize((size += chunk.length));
      yield chunk;
    }
  } catch (cause) {
    throw body.readableAborted ? new ImportError('The upload broke off.', { cause }) : cause;
  }
}
