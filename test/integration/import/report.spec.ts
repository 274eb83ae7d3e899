import { execFileSync } from 'node:child_process';
import { describe, expect, it } from '@jest/globals';
import { describeReport } from '../../../apps/catalog/src/import/import-report.js';
import type { OpenQuestions } from '../../../apps/catalog/src/import/questions.js';
import { lines, useCatalog } from './catalog.js';

const { column, load, products } = useCatalog();

const refusalOf = (file: string) =>
  load(file).then(
    () => Promise.reject(new Error('It was imported.')),
    (error: OpenQuestions) => error,
  );

/** The flags that a shell makes of a refusal's last line. */
function flagsIn({ message }: Error) {
  const words = execFileSync('sh', ['-c', `printf '%s\\n' ${message.split('\n').at(-1)}`], {
    encoding: 'utf8',
  });
  const flags: Record<string, string | string[]> = {};
  for (const [, name = '', value = ''] of words.matchAll(/^--(\w+)\n(.*)$/gm))
    flags[name] = name === 'map' || name === 'ignore' ? [flags[name] ?? [], value].flat() : value;
  return flags;
}

describe('what a file leaves open', () => {
  it('is asked in one run, with what the answers raise in turn, and the flags given answer it', async () => {
    const file = lines(
      'Nazwa;Prezzo;Sale price;Valid until;Show in shop;Hide online;Warehouse qty;Dealer discount',
      'Mug;1.200;900;01/02/2999;yes;no;3;5',
      'Jug;1.500;;;no;no;0;5',
    );

    const refusal = await refusalOf(file);

    expect(refusal.questions).toHaveLength(9);
    expect(await products()).toEqual([]);
    await load(file, flagsIn(refusal));
    expect(await products()).toMatchObject([
      { name: 'Mug', price: '1200.00', stock: 3, published: true, sale_ends_at: new Date('2999-02-02Z') },
      { stock: 0, published: false },
    ]);
  });

  it('includes whose ids they are', async () => {
    await load(lines('id,name,price', '1,Mug,5', '2,Jug,5', '3,Cup,5'));

    const refusal = await refusalOf(lines('id,name,price,Stock left', '1,Mug,5,1', '2,Hat,5,1', '3,Cap,5,1'));

    expect(flagsIn(refusal)).toEqual({ map: ['stock=Stock left'], source: 'other' });
  });

  it.each([`Bob's $HOME "stock" \`pwd\`; *!`, 'Stock\nat home, size=2', '--stock here'])(
    'keeps the header %j as text in the command',
    async (header) => {
      const file = lines(`Name,Price,"${header.replaceAll('"', '""')}"`, 'Mug,5,3');

      await load(file, flagsIn(await refusalOf(file)));

      expect(await column('stock')).toEqual([3]);
    },
  );
});

describe('a file in a language that is not known', () => {
  it.each([
    ['Nazwa,Cena', 'Widoczny', 'tak', 'nie'],
    ['Titel,Prijs', 'Getoond', '1', '0'],
    ['Nama,Harga', 'Tampil', 'TRUE', 'FALSE'],
    ['Название,Цена', 'Состояние', 'в продаже', 'черновик'],
  ])('under %s is asked about %s in the first run, and again once those are mapped', async (...cells) => {
    const [header, flag, shown, hidden] = cells;
    const file = lines(`${header},${flag}`, `Mug,5,${shown}`, `Secret,6,${hidden}`);
    const [name, price] = header.split(',');
    const question = `"${flag}" may hide a product`;

    await expect(load(file)).rejects.toThrow(question);
    await expect(load(file, { map: `name=${name},price=${price}` })).rejects.toThrow(question);
    expect(await products()).toEqual([]);
  });

  it('keeps a hidden product hidden under the likeliest answers', async () => {
    const file = lines('Naam,Prijs,Getoond,Uitgelicht', 'Mok,5,1,0', 'Geheim,6,0,0');

    await load(file, flagsIn(await refusalOf(file)));

    expect(await column('published')).toEqual([true, false]);
  });

  it('is not one whose price is merely called something else', async () => {
    const file = lines('Name,Our price,Featured', 'Mug,5,0');

    expect(await load(file, { map: 'price=Our price' })).toMatchObject({ added: 1 });
  });
});

describe('a column that may be the stock', () => {
  it.each(['Qty at shop', 'Available now', 'Giacenza', 'Voorraad', '仓库库存'])(
    'is asked about as %s',
    async (header) => {
      await expect(load(lines(`Name,Price,${header}`, 'Mug,5,0'))).rejects.toThrow('may be the stock');
    },
  );

  it.each([
    ['beside the stock', 'Title,Variant Price,Variant Inventory Qty,Outlet stock', 'Outlet stock'],
    ['in any language', 'Title,Variant Price,Variant Grams,Varasto', 'Varasto'],
    ['that is likelier something else', 'Name,Price,Stock,Min order qty', 'Min order qty'],
  ])('is named in the report %s', async (_, header, name) => {
    expect((await load(lines(header, 'Mug,€5,2,7'))).notes).toEqual([
      `Columns left out, which --map can name: "${name}".`,
    ]);
  });
});

it('accounts for the rows that add nothing', async () => {
  const report = await load(
    lines(
      'Spring range',
      'Handle,Title,Size,Price,Image,Note',
      'tee,Tee,S,5,,',
      'tee,,M,6,,',
      'tee,,,,https://x.example/t.jpg,',
      'tee,,,,,Washes well',
      'mug,Mug,,4,,',
      'tee,Tee again,,,,',
    ),
  );

  expect(report.skips).toEqual([
    { line: 6, reason: 'It gives no product, variant or picture.' },
    { line: 8, reason: 'It only repeats the product of line 3.' },
  ]);
  expect(describeReport(report)).toContain(
    'Rows: 7, of which 1 above the header, 2 for products, 1 for variants, 1 for pictures, 2 skipped.',
  );
});

describe('a product', () => {
  it.each([
    ['Categories', '"Gifts, Kitchen, Kitchen > Mugs, gifts"', 'Gifts', ['Kitchen > Mugs']],
    ['Category', 'Gifts | Kitchen > Mugs', 'Gifts', ['Kitchen > Mugs']],
    ['Category', '"Food, Drink > Tea"', 'Food, Drink > Tea', []],
  ])('is in each of the categories that %s gives as %s', async (header, cell, category, others) => {
    await load(lines(`Name,Price,${header}`, `Mug,5,${cell}`));

    expect(await products()).toMatchObject([{ category, other_categories: others }]);
  });

  it('is for search only until a file shows it everywhere', async () => {
    await load(lines('SKU,Name,Price,Visibility in catalog', 'A,Mug,5,search'));
    await load(lines('SKU,Stock', 'A,1'));
    expect(await products()).toMatchObject([{ listed: true, search_only: true }]);

    await load(lines('SKU,Visibility in catalog', 'A,visible'));
    expect(await column('search_only')).toEqual([false]);
  });

  it('has its options in the order of the file, and no two variants with the same', async () => {
    const report = await load(
      lines(
        'Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,SKU,Price',
        'tee,Tee,Sleeve,Short,Fit,Wide,A,€5',
        'tee,,,Long,,Wide,B,€5',
        'tee,,,Long,,Wide,C,€6',
        'tee,,,Long,,Wide,C,€7',
      ),
    );

    expect(report).toMatchObject({
      skips: [{ line: 5 }],
      notes: [expect.stringMatching(/^Line 3 and 1 more: .*SKU/)],
    });
    expect(await column('options')).toEqual([
      [
        { name: 'Sleeve', values: ['Short', 'Long'] },
        { name: 'Fit', values: ['Wide'] },
        { name: 'SKU', values: ['B', 'C'] },
      ],
    ]);
  });

  it('takes numbered options and pictures by their numbers, wherever their columns stand', async () => {
    const header = 'Name,Price,Image 2,Image 1,Option2 Name,Option2 Value,Option1 Name,Option1 Value';

    await load(lines(header, 'Tee,5,/b.jpg,/a.jpg,Fit,Wide,Size,S'));

    expect(await products()).toMatchObject([
      { pictures: ['/a.jpg', '/b.jpg'], options: [{ name: 'Size' }, { name: 'Fit' }] },
    ]);
  });

  it('keeps only pictures that are addresses, and the report says so', async () => {
    const report = await load(lines('Name,Price,Images', 'Mug,€5,mug.jpg|/m/mug.jpg', 'Jug,€5,n/a'));

    expect(report.notes).toEqual(['Line 2: A picture is no web address, and was left out.']);
    expect(await column('pictures')).toEqual([['/m/mug.jpg'], []]);
  });

  it("gives its sale's dates to the variants that have a sale price and none", async () => {
    const header = 'Type,SKU,Name,Parent,Size,Regular price,Sale price,Sale ends';

    await load(lines(header, 'variable,T,Tee,,,,,2001-01-01', 'variation,S,Tee,T,S,10,8,'));

    expect(await column('price_now')).toEqual(['10.00']);
  });

  it('keeps the sale that holds when an update gives a later one', async () => {
    await load(lines('SKU,Name,Price,Sale price', 'A,Mug,10,8', 'B,Jug,10,'));

    const report = await load(lines('SKU,Sale price,Sale starts', 'A,5,2999-01-01', 'B,5,2999-01-01'));

    expect(report).toMatchObject({
      changed: 1,
      skips: [{ line: 2, reason: expect.stringContaining('holds now') }],
    });
    expect(await column('price_now')).toEqual(['8.00', '10.00']);
  });
});

it('reads cells of a million spaces or accents, which a pattern that backtracks would never finish', async () => {
  const [spaces, accents] = [' '.repeat(2 ** 20), '\u0301\u0316'.repeat(2 ** 19)];
  const file = lines(
    'Name,Price,Brand,Discount percent,Sale period',
    `Mug,5,é${spaces}a${accents},,`,
    `Jug,5,,1${spaces}a,`,
    `Cup,5,,10,a${spaces}b`,
  );

  expect(await load(file, { dryRun: true })).toMatchObject({ added: 1, skipped: 2 });
});
