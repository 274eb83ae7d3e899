import { beforeEach, describe, expect, it } from '@jest/globals';
import { HAT, lines, shopify, useCatalog } from './catalog.js';

const { column, load, products, rowVersions, sql } = useCatalog();

describe('a stored product', () => {
  const woo = (...rows: string[]) => lines('ID,Type,Name,Published,Regular price,Parent', ...rows);

  it.each([
    ['is a draft with no price', woo('1,simple,Mug,1,5,'), woo('1,simple,Mug,-1,,')],
    ['is a draft whose price cannot be read', woo('1,simple,Mug,1,5,'), woo('1,simple,Mug,0,#REF!,')],
    [
      'has its only variation switched off',
      woo('1,variable,Mug,1,,', '2,variation,Red,1,5,id:1'),
      woo('1,variable,Mug,1,9,', '2,variation,Red,0,5,id:1'),
    ],
  ])('is withdrawn when it %s, and comes back with the old file', async (_, before, after) => {
    await load(before);

    expect(await load(after)).toMatchObject({ unpublished: 1, unchanged: 0, skipped: 0 });
    expect(await column('published')).toEqual([false]);
    expect(await load(after)).toMatchObject({ unpublished: 0, unchanged: 1 });

    await load(before);
    expect(await products()).toMatchObject([{ published: true, price: '5.00' }]);
  });

  it('keeps its sale until a file with a sale column ends it', async () => {
    await load(lines('sku,name,price,sale price,sale ends', 'A,Mug,10,8,2999-01-01'));
    await load(lines('sku,name,price', 'A,Mug,12'));
    expect(await products()).toMatchObject([{ price: '12.00', price_now: '8.00' }]);

    await load(lines('sku,name,price,sale price', 'A,Mug,12,'));
    expect(await products()).toMatchObject([{ price_now: '12.00', sale_ends_at: null }]);
  });

  it('is named in the report if an update leaves its sale price no lower than its price', async () => {
    await load(lines('sku,name,price', 'A,Mug,10', 'B,Jug,10'));
    await load(shopify(...HAT));

    const { notes } = await load(lines('sku,sale price', 'A,9', 'H-S,8', 'H-L,8', 'B,90'));

    expect(notes).toEqual([expect.stringMatching(/^Line 3 and 1 more: The sale price is not below/)]);
  });

  it('is still known when a file first gives its handle, but not taken for its namesake', async () => {
    await load(lines('sku,name,price', 'A,Mug,5', ',Jug,6', ',Pot,7'));
    await load(lines('handle,name,price', 'cup,Cup,8'));

    await load(
      lines('sku,name,price,url_key', 'A,Mug,5,blue-mug', ',Jug,6,big-jug', ',Pot,1,pot-2', ',Cup,1,red-cup'),
    );

    expect(await column('handle')).toEqual(['blue-mug', 'big-jug', 'pot', 'cup', 'pot-2', 'red-cup']);
  });

  it('is not left on sale beside the product that it has become a variant of', async () => {
    await load(lines('id,title,price', 'S,Tee,5', 'M,Tee,6'));
    const [first] = await column('id');

    const report = await load(lines('id,item_group_id,title,size,price', 'S,T,Tee,S,5', 'M,T,Tee,M,6'));

    expect(report).toMatchObject({ added: 0, changed: 1, unpublished: 1 });
    expect(await products()).toMatchObject([
      { id: first, published: true, variants: [{ sku: 'S' }, { sku: 'M' }] },
      { published: false },
    ]);
  });
});

describe('files that use the same ids', () => {
  const table = (...rows: string[]) => lines('id,name,price', ...rows);

  it('each change only their own products', async () => {
    await load(table('1,Mug,5', '2,Jug,6'));

    const { notes } = await load(table('1,Saw,20', '2,Axe,30', '3,Awl,4'));
    await load(table('1,Beaker,7', '2,Jug,6', '3,Pot,9'));
    await load(table('1,Big Saw,21'));

    expect(notes).toContainEqual(expect.stringContaining('--source same'));
    expect(await column('name')).toEqual(['Beaker', 'Jug', 'Big Saw', 'Axe', 'Awl', 'Pot']);
    await expect(load(lines('id,stock', '1,3'))).rejects.toThrow('Several products have this id');
  });

  it('ask for --source when few of the names agree', async () => {
    await load(table('1,Mug,5', '2,Jug,6', '3,Pot,7'));
    const file = table('1,Mug,5', '2,Krug,6', '3,Topf,7');

    await expect(load(file)).rejects.toThrow(/3 of the file's ids, but only 1.*--source same/s);
    expect(await load(file, { source: 'other', dryRun: true })).toMatchObject({ added: 3 });
    expect(await load(file, { source: 'same' })).toMatchObject({ added: 0, changed: 2 });
  });

  it('match products that were stored with no source, and with ids as a spreadsheet wrote them', async () => {
    await sql(`INSERT INTO shops (id, name) VALUES (1, 'Mine');
      INSERT INTO products (shop_id, source_id, name, price) VALUES (1, '1', 'Mug', 5), (1, '10.0', 'Jug', 6)`);

    await load(table('1,Saw,20', '10,Axe,30'));
    await load(table('1.0,Cup,7', '10.0,Jug,8'));

    expect(await column('name')).toEqual(['Cup', 'Jug', 'Saw', 'Axe']);
  });
});

describe('an update by SKU', () => {
  beforeEach(async () => {
    await load(shopify(...HAT));
    await load(lines('sku,name,price,stock', 'MUG,Mug,5,3', '10,Jug,6,0'));
  });

  it('changes products and variants, adds nothing, and writes no row that is the same', async () => {
    const file = lines(
      'SKU,Price,Stock',
      'MUG,,7',
      'H-S,11,1',
      'H-M,,2',
      'H-L,,3',
      '10.0,6,0',
      'NEW,1,1',
      'MUG,1,1',
    );

    expect(await load(file)).toMatchObject({
      added: 0,
      changed: 2,
      unchanged: 1,
      skips: [
        { line: 7, reason: 'No product has the SKU "NEW".' },
        { line: 8, reason: 'It is for the same product as line 2.' },
      ],
    });
    expect(await products()).toMatchObject([
      { price: '9.00', stock: 6, variants: [{ price: '11.00' }, { price: '9.00' }, { price: '10.00' }] },
      { price: '5.00', stock: 7 },
      { stock: 0 },
    ]);

    const before = await rowVersions();
    await load(file);
    expect(await rowVersions()).toEqual(before);
  });

  it('starts a sale, hides, and takes out of stock, and a later one undoes each', async () => {
    const header = 'SKU,Sale price,Active,In stock';
    await load(lines(header, 'MUG,4,no,no', 'H-S,7,no,', '10,,,yes'));
    expect(await products()).toMatchObject([
      { price_now: '7.00', published: true, variants: [{ sold_out: true }, {}, {}] },
      { price: '5.00', price_now: '4.00', published: false, available: false, stock: 3 },
      { available: true },
    ]);

    await load(lines(header, 'MUG,,yes,yes', 'H-S,,yes,'));
    expect(await products()).toMatchObject([
      { price_now: '8.00', variants: [{ sold_out: false }, {}, {}] },
      { price_now: '5.00', published: true, available: true, stock: 3 },
      {},
    ]);
  });

  it("changes a variant, and adds no product, when a table of whole products has the variant's SKU", async () => {
    const report = await load(lines('sku,name,price', 'H-S,Hat small,7', 'MUG,Mug,5'), {
      unpublishMissing: true,
    });

    expect(report).toMatchObject({ added: 0, changed: 1, unchanged: 1, unpublished: 1 });
    expect(await products()).toMatchObject([{ name: 'Hat', price: '7.00', published: true }, {}, {}]);
  });

  it('does not choose between shops, nor change a currency', async () => {
    await load(lines('sku,name,price', 'MUG,Other mug,9'), { shop: 'Other' });

    await expect(load(lines('sku,stock', 'MUG,1'))).rejects.toThrow('Name one with --shop');
    await expect(load(lines('sku,price', '10,€1'))).rejects.toThrow('priced in USD');
    await load(lines('sku,stock', 'MUG,1'), { shop: 'Other' });

    expect(await column('stock')).toEqual([null, 3, 0, 1]);
  });

  it('says how to add products when it finds none, and is never the whole range', async () => {
    await expect(load(lines('sku,nazwa,price', 'K,Kubek,5'))).rejects.toThrow(/update.*--map/);
    await expect(load(lines('sku,stock', 'MUG,1'), { unpublishMissing: true })).rejects.toThrow(
      'whole products',
    );
  });
});
