import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import Papa from 'papaparse';
import { ImportError } from '../../../apps/catalog/src/import/import-error.js';
import { useCatalog } from './catalog.js';

const { clear, load, products, rowVersions } = useCatalog();

const text = (characters: string) =>
  fc
    .string({ unit: fc.constantFrom(...Array.from(characters)), maxLength: 12 })
    .map((inside) => `<${inside}>`);

const catalogs = fc.uniqueArray(
  fc.record({
    key: fc.constantFrom('p1', 'p2', 'p3', 'p4'),
    name: text('ab ,;|"\'é茶🙂'),
    description: text('ab ,;\t\n"é茶🙂'),
    variants: fc.uniqueArray(fc.record({ size: fc.constantFrom('S', 'M', 'L'), cents: fc.nat(500_000) }), {
      selector: ({ size }) => size,
      minLength: 1,
    }),
  }),
  { selector: ({ key }) => key, minLength: 1 },
);
type Catalog = typeof catalogs extends fc.Arbitrary<infer Value> ? Value : never;

const dialects = fc.record({
  delimiter: fc.constantFrom(',', ';', '\t', '|'),
  newline: fc.constantFrom('\n', '\r\n'),
  quotes: fc.boolean(),
  encoding: fc.constantFrom('utf-8', 'utf-16le', 'utf-16be'),
  locale: fc.constantFrom('en-US', 'de-DE', 'fr-FR'),
  order: fc.array(fc.nat(), { minLength: 16, maxLength: 16 }),
});
type Dialect = typeof dialects extends fc.Arbitrary<infer Value> ? Value : never;

type Export = (catalog: Catalog, price: (cents: number) => string) => string[][];

const asShopify: Export = (catalog, price) => [
  ['Handle', 'Title', 'Body (HTML)', 'Option1 Name', 'Option1 Value', 'Variant Price'],
  ...catalog.flatMap(({ key, name, description, variants }) =>
    variants.map(({ size, cents }, index) => [
      key,
      ...(index === 0 ? [name, description, 'Size'] : ['', '', '']),
      size,
      price(cents),
    ]),
  ),
];

const asWooCommerce: Export = (catalog, price) => [
  [
    'Type',
    'SKU',
    'Name',
    'Description',
    'Parent',
    'Attribute 1 name',
    'Attribute 1 value(s)',
    'Regular price',
  ],
  ...catalog.flatMap(({ key, name, description, variants }) => [
    ['variable', key, name, description, '', '', '', ''],
    ...variants.map(({ size, cents }) => ['variation', '', name, '', key, 'Size', size, price(cents)]),
  ]),
];

/** The export with its rows shuffled, as a spreadsheet might save it. */
function save(catalog: Catalog, asRows: Export, { encoding, locale, order, ...csv }: Dialect): Uint8Array {
  const [header = [], ...rows] = asRows(catalog, (cents) =>
    (cents / 100).toLocaleString(locale, { minimumFractionDigits: 2 }),
  );
  const shuffled = rows
    .map((row, index) => ({ row, place: order[index] ?? 0 }))
    .toSorted((a, b) => a.place - b.place);
  return iconv.encode(Papa.unparse([header, ...shuffled.map(({ row }) => row)], csv), encoding, {
    addBOM: true,
  });
}

const expected = (catalog: Catalog) =>
  Object.fromEntries(
    catalog.map(({ key, name, description, variants }) => {
      const prices = Object.fromEntries(variants.map(({ size, cents }) => [size, cents / 100]));
      return [key, { name, description, price: Math.min(...Object.values(prices)), prices }];
    }),
  );

async function published() {
  const shown: Record<string, object> = {};
  const ids = new Map<string, unknown>();
  for (const product of await products()) {
    const key: string = product.sku ?? product.handle;
    const prices: Record<string, number> = {};
    ids.set(key, product.id);
    for (const { id, options, price } of product.variants) {
      ids.set(`${key} ${options.Size}`, id);
      prices[options.Size] = Number(price);
    }
    const { name, description, price } = product;
    if (product.published) shown[key] = { name, description, price: Number(price), prices };
  }
  return { shown, ids };
}

describe('generated files', () => {
  it.each([
    ['Shopify', asShopify],
    ['WooCommerce', asWooCommerce],
  ])(
    'from %s, in any dialect and order, make the catalog equal the latest, and keep its ids',
    async (_, asRows) => {
      const flags = { unpublishMissing: true };
      const property = fc.asyncProperty(
        catalogs,
        catalogs,
        dialects,
        dialects,
        async (old, latest, first, second) => {
          await clear();
          await load(save(old, asRows, first), flags);
          const before = await published();
          expect(before.shown).toEqual(expected(old));

          await load(save(latest, asRows, second), flags);
          const after = await published();
          expect(after.shown).toEqual(expected(latest));
          for (const [key, id] of after.ids) expect(id).toBe(before.ids.get(key) ?? id);

          const versions = await rowVersions();
          expect(await load(save(latest, asRows, first), flags)).toMatchObject({
            unchanged: latest.length,
            skipped: 0,
          });
          expect(await rowVersions()).toEqual(versions);
        },
      );
      await fc.assert(property, { seed: 1, numRuns: 12 });
    },
  );

  it('that are damaged at random are imported, or refused with a reason and no change', async () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 10, 34, 44))), {
      minLength: 1,
      maxLength: 3,
    });
    const seen = { imported: 0, refused: 0 };
    const property = fc.asyncProperty(
      catalogs,
      fc.constantFrom(asShopify, asWooCommerce),
      dialects,
      damage,
      async (catalog, asRows, dialect, bytes) => {
        const file = save(catalog, asRows, dialect);
        for (const [at, byte] of bytes) file[(at * 7_919) % file.length] = byte;
        const before = await rowVersions();

        const refusal = await load(file).then(
          () => undefined,
          (error: unknown) => error,
        );

        seen[refusal ? 'refused' : 'imported']++;
        if (!refusal) return;
        expect(refusal).toBeInstanceOf(ImportError);
        expect(await rowVersions()).toEqual(before);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 40 });
    expect(Math.min(seen.imported, seen.refused)).toBeGreaterThan(5);
  });
});
