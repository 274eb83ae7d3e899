import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { createDataSource } from '../apps/catalog/src/database/data-source.js';
import { importCatalog } from '../apps/catalog/src/import/import-catalog.js';
import type { ImportReport } from '../apps/catalog/src/import/import-report.js';
import { createDatabase, temporaryFolder, type TestDatabase } from '../test/support/index.js';

export interface ImportBenchmark {
  products: number;
  variants: number;
  fileMegabytes: number;
  importSeconds: number;
  /** The same file again, which changes nothing. */
  reimportSeconds: number;
  /** COPY of the finished rows into the catalog's own tables. */
  copySeconds: number;
  /** COPY of the same rows into tables with no index, foreign key or trigger. */
  unindexedCopySeconds: number;
  /** `importSeconds / copySeconds` */
  ratio: number;
  /** The largest resident size of the importing process. */
  peakMegabytes: number;
}

interface Run {
  seconds: number;
  peakMegabytes: number;
  report: ImportReport;
}

const TABLES = ['shops', 'categories', 'products', 'product_variants'];
const AS_IMPORTER = '--as-importer';

/** Imports a generated Shopify export, and copies the rows that came of it, in new databases on the server. */
export async function benchmarkImport(serverUrl: string, products: number): Promise<ImportBenchmark> {
  const folder = temporaryFolder();
  const file = join(folder, 'products.csv');
  const source = await createDatabase({ serverUrl, catalog: true });
  const target = await createDatabase({ serverUrl, catalog: true });
  try {
    await pipeline(shopifyExport(products), createWriteStream(file));
    const first = await importInOwnProcess(source.url, file);
    const again = await importInOwnProcess(source.url, file);
    if (first.report.added !== products || again.report.unchanged !== products) {
      throw new Error(
        `The import did not take every product: ${JSON.stringify([first.report, again.report])}`,
      );
    }

    await dump(source, folder);
    const copySeconds = await timeCopy(target, folder, 'public');
    await target.query(
      `CREATE SCHEMA bare; ${TABLES.map((t) => `CREATE TABLE bare.${t} (LIKE ${t})`).join(';')}`,
    );
    const unindexedCopySeconds = await timeCopy(target, folder, 'bare');
    const [variants] = await source.query<{ count: string }>('SELECT count(*) FROM product_variants');
    return {
      products,
      variants: Number(variants?.count),
      fileMegabytes: (await stat(file)).size / 2 ** 20,
      importSeconds: first.seconds,
      reimportSeconds: again.seconds,
      copySeconds,
      unindexedCopySeconds,
      ratio: first.seconds / copySeconds,
      peakMegabytes: Math.max(first.peakMegabytes, again.peakMegabytes),
    };
  } finally {
    await Promise.all([source.drop(), target.drop(), rm(folder, { recursive: true })]);
  }
}

/** About 1 kB a product. Every other one has three variants, and each row has a picture. */
function* shopifyExport(products: number): Generator<string> {
  yield (
    'Handle,Title,Body (HTML),Vendor,Product Category,Type,Tags,Published,Option1 Name,Option1 Value,' +
    'Option2 Name,Option2 Value,Option3 Name,Option3 Value,Variant SKU,Variant Grams,Variant Inventory Tracker,' +
    'Variant Inventory Qty,Variant Inventory Policy,Variant Price,Variant Compare At Price,Image Src,' +
    'Image Position,Variant Image,Cost per item,Status\n'
  );
  const paragraph =
    '<p>Turned from one piece of ash, oiled twice, and made to be used every day of the year.</p>\n';
  for (let id = 1; id <= products; id++) {
    const sizes = id % 2 === 0 ? ['Small', 'Medium', 'Large'] : ['Default Title'];
    const body = `"<h2 class=""lead"">Bowl ${id}</h2>\n${paragraph.repeat(7)}"`;
    const about = `Bowl ${id},${body},Maker ${id % 50},Room ${id % 10} > Shelf ${id % 100},,"wood, gift",true`;
    const rows = sizes.map((size, index) => {
      const product = index > 0 ? ',,,,,,,' : `${about},${sizes.length > 1 ? 'Size' : 'Title'}`;
      const offer = `B-${id}-${index},400,shopify,${id % 40},deny,${10 + (id % 90) + index}.99,120.00`;
      const picture = `https://shop.example/pictures/bowl-${id}-${index}.jpg,${index + 1}`;
      return `bowl-${id},${product},${size},,,,,${offer},${picture},,4.20,${index > 0 ? '' : 'active'}\n`;
    });
    yield rows.join('');
  }
}

async function dump(database: TestDatabase, folder: string): Promise<void> {
  const client = await database.connect();
  try {
    for (const table of TABLES) {
      await pipeline(client.query(copyTo(`COPY ${table} TO STDOUT`)), createWriteStream(join(folder, table)));
    }
  } finally {
    await client.end();
  }
}

async function timeCopy(database: TestDatabase, folder: string, schema: string): Promise<number> {
  const client = await database.connect();
  try {
    const start = performance.now();
    await client.query('BEGIN');
    for (const table of TABLES) {
      const copy = client.query(copyFrom(`COPY ${schema}.${table} FROM STDIN`));
      await pipeline(createReadStream(join(folder, table)), copy);
    }
    await client.query('COMMIT');
    return (performance.now() - start) / 1000;
  } finally {
    await client.end();
  }
}

/** So that the peak of memory is the import's alone. */
async function importInOwnProcess(url: string, file: string): Promise<Run> {
  const child = fork(fileURLToPath(import.meta.url), [AS_IMPORTER, url, file]);
  let run: Run | undefined;
  child.once('message', (message) => (run = message as Run));
  await once(child, 'close');
  if (!run) throw new Error('The import failed; its error is above.');
  return run;
}

if (process.argv[2] === AS_IMPORTER) {
  const [connectionString, file = ''] = process.argv.slice(3);
  const dataSource = await createDataSource({ connectionString }).initialize();
  const start = performance.now();
  const report = await importCatalog(dataSource, file);
  const seconds = (performance.now() - start) / 1000;
  await dataSource.destroy();
  const run: Run = { seconds, peakMegabytes: process.resourceUsage().maxRSS / 1024, report };
  process.send?.(run, () => process.disconnect());
}
