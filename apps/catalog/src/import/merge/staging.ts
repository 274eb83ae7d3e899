import type { Entries } from '../rows/entries.js';
import type { Session } from './session.js';

const OFFER = {
  price: 'numeric',
  compareAtPrice: 'numeric',
  salePrice: 'numeric',
  saleStartsAt: 'timestamptz',
  saleEndsAt: 'timestamptz',
  currency: 'text',
  stock: 'int',
  soldOut: 'boolean',
};

const PRODUCT = {
  line: 'int',
  refs: 'text[]',
  isHeading: 'boolean',
  handle: 'text',
  sourceId: 'text',
  sku: 'text',
  name: 'text',
  slug: 'text',
  shop: 'text',
  published: 'boolean',
  listed: 'boolean',
  searchOnly: 'boolean',
  isPart: 'boolean',
  ownOptions: 'jsonb',
  ownPicture: 'text',
  optionNames: 'jsonb',
  children: 'jsonb',
  members: 'text[]',
  combines: 'boolean',
  variantSkus: 'text[]',
  percentOff: 'numeric',
  coinDecimals: 'int',
  problem: 'text',
  ...OFFER,
};

/** The bulk of a product lies apart, so that it is written once however often the rest is updated. */
const DETAILS = {
  line: 'int',
  categories: 'text',
  tags: 'text[]',
  description: 'text',
  pictures: 'text[]',
  specification: 'jsonb',
  service: 'text',
  color: 'text',
  size: 'text',
  popularity: 'bigint',
  choices: 'jsonb',
};

const VARIANT = {
  line: 'int',
  parent: 'text',
  sku: 'text',
  name: 'text',
  options: 'jsonb',
  anyOf: 'text[]',
  picture: 'text',
  published: 'boolean',
  surcharge: 'numeric',
  problem: 'text',
  ...OFFER,
};
const PICTURE = { line: 'int', parent: 'text', number: 'int', position: 'int', url: 'text' };
const SETTLED = { line: 'int', problem: 'text' };

const TARGET = {
  line: 'int',
  shopId: 'bigint',
  currency: 'text',
  productId: 'bigint',
  variantId: 'bigint',
  hasVariants: 'boolean',
};

type Shape = Record<string, string>;

const columnOf = (key: string): string => key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);

export const OFFER_COLUMNS = Object.keys(OFFER).map(columnOf);

const list = (shape: Shape, each: (key: string, type: string) => string) =>
  Object.entries(shape)
    .map(([key, type]) => each(key, type))
    .join(', ');

const create = (table: string, shape: Shape, ...more: string[]) =>
  `CREATE TEMP TABLE ${table} (${[list(shape, (key, type) => `${columnOf(key)} ${type}`), ...more].join(', ')}) ON COMMIT DROP;`;

const batch = (parameter: string, shape: Shape) =>
  `jsonb_to_recordset(${parameter}) AS entry (${list(shape, (key, type) => `"${key}" ${type}`)})`;

const insert = (table: string, shape: Shape, source: string) =>
  `INSERT INTO ${table} SELECT ${list(shape, (key) => `"${key}"`)} FROM ${source}`;

const CREATE_TABLES = `
  ${create('staged_products', PRODUCT, 'id bigint', 'shop_id bigint')}
  ${create('staged_details', DETAILS)}
  ${create('staged_variants', VARIANT, 'rank int', 'product_line int', 'product_id bigint', 'id bigint')}
  ${create('staged_pictures', PICTURE)}
  ${create('settled_rows', SETTLED)}
  ${create('staged_refs', { ref: 'text', line: 'int', optionNames: 'jsonb' })}
  ${create('staged_targets', TARGET)}
  ${create('former_products', { id: 'bigint', line: 'int' })}
  ${create('changed_products', { id: 'bigint' })}`;

// JSON and not COPY, on which the embedded database hangs.
const INSERT_BATCH = `
  WITH entries AS (SELECT * FROM ${batch('$1', { ...PRODUCT, ...DETAILS })}),
    products AS (${insert('staged_products', PRODUCT, 'entries')}),
    details AS (${insert('staged_details', DETAILS, 'entries')}),
    variants AS (${insert('staged_variants', VARIANT, batch('$2', VARIANT))}),
    skips AS (${insert('settled_rows', SETTLED, batch('$4', SETTLED))})
  ${insert('staged_pictures', PICTURE, batch('$3', PICTURE))}`;

/** Postgres takes one batch while the next is read, so at most two are in memory. */
export async function stage(
  session: Session,
  batches: AsyncIterable<Entries>,
  onBatch: () => void,
): Promise<void> {
  await session.run(CREATE_TABLES);
  let inFlight: Promise<unknown> = Promise.resolve();
  for await (const { products, variants, pictures, skips } of batches) {
    const parameters = [products, variants, pictures, skips].map((entries) => JSON.stringify(entries));
    await inFlight;
    inFlight = session.run(INSERT_BATCH, parameters);
    inFlight.catch(() => undefined); // It is awaited next, unless reading fails first.
    onBatch();
  }
  await inFlight;
  await session.run(
    'ANALYZE staged_products (line), staged_details (line), staged_variants (line), staged_pictures (line)',
  );
}
