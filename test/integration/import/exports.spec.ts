import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import Papa from 'papaparse';
import { ImportError } from '../../../apps/catalog/src/import/import-error.js';
import { lines, useCatalog } from './catalog.js';

const { clear, column, load, products } = useCatalog();

const FOLDER = new URL('exports/', import.meta.url);
const exported = (name: string) => readFileSync(new URL(name, FOLDER), 'utf8');

describe('a Wix export', () => {
  it("gives variants their own stock, and their product's price and discount with a surcharge", async () => {
    expect(await load(exported('wix.csv'))).toMatchObject({
      format: 'wix',
      rows: { total: 9, products: 4, variants: 4 },
      skips: [{ line: 4, reason: 'The variant is switched off.' }],
      drafts: 1,
    });
    expect(await products()).toMatchObject([
      {
        handle: 'apron',
        price_now: '40.00',
        stock: null,
        category: 'Gifts',
        other_categories: ['Kitchen'],
        pictures: ['https://static.wixstatic.com/media/0a_1b~mv2.jpg', 'https://x.example/b.jpg'],
        variants: [
          { sku: 'AP-S', options: { Size: 'S' }, price: '50.00', sale_price: 40, stock: 8 },
          { sku: 'AP-L', options: { Size: 'L' }, price: '55.00', sale_price: 45, stock: null },
        ],
      },
      {
        options: [{ name: 'Colour', values: ['Navy', 'Red'] }],
        variants: [
          { price: '18.50', sale_price: 13.88, stock: 0 },
          { price: '20.00', sale_price: 15, stock: 3 },
        ],
      },
      {
        sku: 'CARD',
        price_now: '4.00',
        stock: 6,
        variants: { length: 4, 1: { options: { Motif: 'Owl', Fold: 'Wide' } } },
      },
      { price: '50.00', price_now: '40.00', published: false, stock: 0, options: null },
    ]);
  });

  it.each([{}, { map: 'handle=handleId' }])(
    'may have few columns, in any order of rows, with %j',
    async (flags) => {
      const file = lines(
        'handleId,fieldType,name,price,visible,inventory,productOptionName1,productOptionDescription1',
        'p,Variant,,,true,8,,S',
        'p,Product,Tee,20,true,0,Size,S;L',
        'p,Variant,,,true,3,,L',
      );

      expect(await load(file, flags)).toMatchObject({ added: 1, skipped: 0 });
      expect(await products()).toMatchObject([
        { available: true, stock: 11, variants: [{ options: { Size: 'S' }, stock: 8 }, { stock: 3 }] },
      ]);
    },
  );

  it('may be in the newer form, with a price for each variant and a row for each picture', async () => {
    expect(await load(exported('wix-new.csv'))).toMatchObject({
      rows: { products: 1, variants: 2, pictures: 1 },
    });
    expect(await products()).toMatchObject([
      {
        description: 'Thrown by hand.',
        pictures: ['https://static.wixstatic.com/media/9f_2c~mv2.png'],
        variants: [
          { options: { Glaze: 'Chalk' }, price: '30.00', compare_at_price: 36 },
          { price: '32.50', stock: 0 },
        ],
      },
    ]);
  });
});

it('a Meta catalog gives its quantities', async () => {
  expect(await load(exported('meta.csv'))).toMatchObject({ format: 'meta', rows: { titles: 1 }, notes: [] });
  expect(await products()).toMatchObject([{ stock: 3 }, { variants: [{ stock: 0 }, { stock: 7 }] }]);
});

it("a Square export joins the rows of one name, and adds up its locations' counts", async () => {
  const report = await load(exported('square.csv'), { currency: 'USD' });

  expect(report).toMatchObject({
    format: 'square',
    skips: [{ line: 7 }],
    notes: [expect.stringMatching(/^Line 3: .*several locations/)],
  });
  expect(await products()).toMatchObject([
    {
      sku: 'JAM',
      stock: 0,
      available: false,
      category: 'Pantry',
      other_categories: ['Gifts, small'],
      variants: [],
    },
    {
      description: 'Smoked.',
      variants: [
        { options: { Title: 'Large' }, sale_price: 9, stock: 5 },
        { options: { Title: 'Regular' }, stock: 4 },
      ],
    },
    { published: true, listed: false },
    { published: false },
  ]);
});

describe('an Etsy export', () => {
  it("gives a variant for each combination, which draw on the listing's quantity", async () => {
    expect(await load(exported('etsy.csv'))).toMatchObject({ format: 'etsy', added: 3, skipped: 0 });
    expect(await products()).toMatchObject([
      {
        sku: null,
        stock: 6,
        currency: 'GBP',
        tags: ['wall art', 'heron'],
        options: [{ name: 'Size', values: ['A4', 'A3'] }],
        variants: [
          { sku: 'HER-A4', options: { Size: 'A4' }, price: '18.50', stock: null },
          { sku: 'HER-A3', options: { Size: 'A3' } },
        ],
      },
      {
        sku: 'OWL',
        available: false,
        options: [{ name: 'Size' }, { name: 'Frame' }],
        variants: { length: 4 },
      },
      { sku: 'BADGE', variants: [] },
    ]);
  });

  it('may list any number of SKUs, but not make any number of variants', async () => {
    const many = (count: number) =>
      `"${Array.from({ length: count }, (_, index) => `VALUE-${index}`).join()}"`;
    const header = 'TITLE,PRICE,VARIATION 1 NAME,VARIATION 1 VALUES,VARIATION 2 NAME,VARIATION 2 VALUES,SKU';

    const report = await load(
      lines(header, `Print,5,Size,"A4,A3",,,${many(90)}`, `Ring,5,A,${many(80)},B,${many(80)},`),
    );

    expect(report.notes).toContainEqual(expect.stringMatching(/^Line 2: The SKUs .* were left out/));
    expect(report.skips).toEqual([{ line: 3, reason: 'Its options make over 5000 variants.' }]);
    expect(await column('variants')).toMatchObject([{ length: 2 }]);
  });
});

it.each([
  ['in quotes', exported('prestashop.csv')],
  ['split by the separator', exported('prestashop.csv').replaceAll('"', '')],
])('a PrestaShop sample is read with its hints %s', async (_, file) => {
  expect(await load(file)).toMatchObject({ format: 'prestashop', skipped: 0 });
  expect(await products()).toMatchObject([
    {
      price_now: '36.00',
      stock: 16,
      search_only: true,
      other_categories: ['Gifts'],
      tags: ['brass', 'desk'],
    },
    { available: false, search_only: false },
    { available: true },
  ]);
});

describe('a Google Merchant feed in XML', () => {
  const rss = exported('google.xml');
  const item = (inside: string) =>
    `<rss>\n<channel>\n<item><g:price>5</g:price>${inside}</item></channel></rss>`;

  it.each([
    ['RSS', rss],
    ['one line', rss.replace(/\n\s*/g, '')],
    ['another prefix', rss.replace(/\bg:/g, 'base:').replace('xmlns:g', 'xmlns:base')],
    [
      'its declared encoding',
      Buffer.from(rss.replace('UTF-8', 'ISO-8859-15').replace('&#233;', 'é'), 'latin1'),
    ],
    [
      'Atom',
      rss
        .replace(/<\/?channel>/g, '')
        .replace(/\brss\b/g, 'feed')
        .replaceAll('<item>', '<entry><id>urn:any</id>')
        .replaceAll('</item>', '</entry>')
        .replace(/<link>(.*)<\/link>/g, '<link href="$1"/>'),
    ],
  ])('in %s gives what its TSV gives', async (_, feed) => {
    await load(exported('google.tsv'));

    expect(await load(feed)).toMatchObject({ format: 'google', unchanged: 2, skipped: 0, notes: [] });
  });

  it('has a skipped item named by its line, however far down', async () => {
    const file = rss.replace('<channel>', `<channel>${' \n'.repeat(200_000)}`).replace('>5.00 EUR', '>ask');

    expect((await load(file)).skips).toMatchObject([{ line: 200_027 }]);
  });

  it.each([
    [
      'an entity',
      `<!DOCTYPE rss [<!ENTITY a "Mug">]>\n${item('<title>&a;</title>')}`,
      /line 1.*declares an entity/,
    ],
    ['an open element', item('<title>Mug'), /line 3.*does not close the element "title"/],
    ['its end missing', rss.slice(0, rss.indexOf('14.00') + 1), /cut off/],
    ['deep nesting', item('<a>'.repeat(100_000)), /nests over 32/],
    ['an endless item', item(`<title>${'x'.repeat(6 * 2 ** 20)}</title>`), /over 5 MB in one item/],
    ['no items', '<rss><channel/></rss>', /no <item>/],
  ])('with %s is refused', (_, feed, message) => expect(load(feed)).rejects.toThrow(message));
});

describe('each of these exports', () => {
  const names = readdirSync(FOLDER);

  it.each(names)('changes nothing when %s comes again', async (name) => {
    const { added } = await load(exported(name));

    expect(await load(exported(name))).toMatchObject({ added: 0, changed: 0, unchanged: added });
  });

  it('has every row accounted for, whatever cells are emptied or moved and rows repeated', async () => {
    const edits = fc.array(fc.record({ from: fc.nat(), to: fc.nat(), at: fc.nat(), kind: fc.nat(2) }), {
      minLength: 3,
    });
    let imported = 0;
    const property = fc.asyncProperty(
      fc.constantFrom(...names.filter((name) => name.endsWith('.csv'))),
      edits,
      async (name, changes) => {
        const [header = [], ...rows] = Papa.parse<string[]>(exported(name).trim()).data;
        for (const { from, to, at, kind } of changes) {
          const [source = [], target = []] = [rows[from % rows.length], rows[to % rows.length]];
          if (kind === 0) rows.push([...source]);
          else target[at % header.length] = kind === 1 ? '' : (source[at % header.length] ?? '');
        }
        if (changes.length % 2) await clear();

        const report = await load(Papa.unparse([header, ...rows])).catch((error: unknown) => {
          if (!(error instanceof ImportError)) throw error;
        });

        if (!report) return;
        const { total, titles, products: productRows, variants, pictures } = report.rows;
        expect([total, titles + productRows + variants + pictures + report.skipped]).toEqual([
          rows.length,
          rows.length,
        ]);
        imported++;
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
    expect(imported).toBeGreaterThan(8);
  });
});
