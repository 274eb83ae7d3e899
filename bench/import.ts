import { createReadStream, createWriteStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { createDatabase, runCommand, temporaryFolder, type TestDatabase } from '../test/support/index.js';

export interface ImportBenchmark {
  products: number;
  variants: number;
  fileMegabytes: number;
  importSeconds: number;
  /** The same file again, which changes nothing. */
  reimportSeconds: number;
  /** A file of `SKU,Price,Stock` with a row for each product, all of which it changes. */
  updateSeconds: number;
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
}

const TABLES = ['shops', 'categories', 'products', 'product_variants'];
const PRINT_PEAK = `process.on('exit', () => console.log('peak kB', process.resourceUsage().maxRSS))`;

/** Imports a generated Shopify export, and copies the rows that came of it, in new databases on the server. */
export async function benchmarkImport(serverUrl: string, products: number): Promise<ImportBenchmark> {
  const folder = temporaryFolder();
  const file = join(folder, 'products.csv');
  const source = await createDatabase({ serverUrl, catalog: true });
  const target = await createDatabase({ serverUrl, catalog: true });
  try {
    await pipeline(shopifyExport(products), createWriteStream(file));
    const all = products.toLocaleString('en');
    const first = await timeImport(source, file, `${all} added`);
    const again = await timeImport(source, file, `${all} unchanged`);

    await dump(source, folder);
    const updates = join(folder, 'updates.csv');
    await pipeline(updateBySku(products), createWriteStream(updates));
    const update = await timeImport(source, updates, `${all} changed`);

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
      updateSeconds: update.seconds,
      copySeconds,
      unindexedCopySeconds,
      ratio: first.seconds / copySeconds,
      peakMegabytes: Math.max(first.peakMegabytes, again.peakMegabytes, update.peakMegabytes),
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

function* updateBySku(products: number): Generator<string> {
  yield 'SKU,Price,Stock\n';
  for (let id = 1; id <= products; id++) yield `B-${id}-0,${9 + (id % 90)}.50,${(id % 40) + 1}\n`;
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

/** Times the built command, start-up included, and checks that it did the whole job. */
async function timeImport(database: TestDatabase, file: string, expected: string): Promise<Run> {
  const env = {
    DATABASE_URL: database.url,
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(PRINT_PEAK)}`,
  };
  const start = performance.now();
  const { code, output } = await runCommand(['import', file], { env });
  const seconds = (performance.now() - start) / 1000;
  if (code !== 0 || !output.includes(expected))
    throw new Error(`The import did not report "${expected}":\n${output}`);
  return { seconds, peakMegabytes: Number(/peak kB (\d+)/.exec(output)?.[1]) / 1024 };
}
