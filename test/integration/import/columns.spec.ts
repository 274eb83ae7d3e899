import { describe, expect, it } from '@jest/globals';
import { lines, useCatalog } from './catalog.js';

const { column, load, products } = useCatalog();

describe('a header', () => {
  it.each([
    '商品名称,价格,库存',
    '产品名称,售价（元）,库存数量',
    '商品名,単価,在庫数',
    'Produktname,Preis in €,Lagerbestand',
    'Nom du produit,Prix TTC,Quantité',
    'Nombre del producto,Precio,Existencias',
    'nome,preco,estoque',
    'g:title,g:price,item_quantity',
  ])('%s gives a name, a price and a count', async (header) => {
    await load(lines(header, 'Mug,5,3'));

    expect(await products()).toMatchObject([{ name: 'Mug', price: '5.00', stock: 3 }]);
  });

  it.each(['Category,Sub-category', 'Kategorie,Unterkategorie', '一级分类,二级分类'])(
    '%s gives a category within another',
    async (header) => {
      await load(lines(`Name,Price,${header}`, 'Mug,5,Kitchen,Cups', 'Pan,9,Kitchen,'));

      expect(await column('category')).toEqual(['Kitchen > Cups', 'Kitchen']);
    },
  );
});

describe('a column that hides a product', () => {
  it.each([
    ['Visible', 'Yes', 'No'],
    ['Product Visible?', 'Y', 'N'],
    ['Active (0/1)', '1', '0'],
    ['product_online', '1', '2'],
    ['isHidden', '', 'TRUE'],
    ['Visibility', 'visible', 'hidden'],
    ['状态', '上架', '下架'],
    ['Online', 'available', 'not available'],
    ['表示', 'あり', 'なし'],
  ])('is understood as %s', async (header, shown, hidden) => {
    await load(lines(`Title,Price,Enabled,${header}`, `Mug,10,yes,${shown}`, `Secret,20,yes,${hidden}`));

    expect(await column('published')).toEqual([true, false]);
  });

  it('is an empty cell where the others are ticked', async () => {
    await load(lines('Name,Price,Visible', 'Secret,20,', 'Mug,10,x'));

    expect(await column('published')).toEqual([false, true]);
  });

  it.each([
    ['Visibility in catalog', 'visible', 'hidden'],
    ['Status', 'active', 'unlisted'],
    ['Listed', 'yes', 'no'],
  ])('only from the lists is understood as %s', async (header, shown, unlisted) => {
    await load(lines(`Title,Price,${header}`, `Mug,10,${unlisted}`));
    expect(await products()).toMatchObject([{ published: true, listed: false }]);

    await load(lines(`Title,Price,${header}`, `Mug,10,${shown}`));
    expect(await column('listed')).toEqual([true]);
  });
});

describe('a column that is not understood', () => {
  it.each([
    ['Show in web shop', 'no', 'hide a product'],
    ['Listing status', 'under review', 'hide a product'],
    ['Lifecycle', 'Draft', 'hide a product'],
    ['Zustand', 'Entwurf', 'hide a product'],
    ['販売状況', '販売終了', 'hide a product'],
    ['Désactivé', 'Oui', 'hide a product'],
    ['Blocked', 'yes', 'hide a product'],
    ['Exibir na loja', 'NÃO', 'hide a product'],
    ['Publish from', '2999-01-01', 'hide a product'],
    ['On sale', 'no', 'decide a price'],
    ['Sale ends', '2999-01-01', 'decide a price'],
    ['Discount', '10', 'decide a price'],
    ['Rabatt', '10%', 'decide a price'],
    ['Unit price', '20', 'decide a price'],
    ['会员价', '4', 'decide a price'],
  ])('stops the import if it is %s, until it is ignored', async (header, value, risk) => {
    const file = lines(`Name,Retail price,${header}`, 'Mug,5,', `Jug,6,${value}`);

    await expect(load(file)).rejects.toThrow(`"${header}" may ${risk}, and is not understood: line 3`);
    expect(await products()).toEqual([]);

    await load(file, { ignore: header });
    expect(await column('price_now')).toEqual(['5.00', '6.00']);
  });

  it.each([
    ['End date', '2001-01-01'],
    ['Valid until', '1 Jan 2001'],
    ['Expires', '36892'],
    ['Gültig bis', '31.01.01'],
    ['结束时间', '2001年1月1日'],
  ])('stops the import if it is %s beside a sale price, until it is mapped', async (header, date) => {
    const file = lines(`Name,Price,Sale price,Age from,Created,${header}`, `Mug,10,8,3,2000-01-01,${date}`);

    await expect(load(file)).rejects.toThrow(`"${header}" may start or end a sale`);

    await load(file, { map: `saleEnds=${header}` });
    expect(await column('price_now')).toEqual(['10.00']);
  });

  it("stops at such a date in a platform's export too, unless it is one of the platform's own", async () => {
    const file = (header: string) =>
      lines(`sku,name,price,special_price,product_online,${header}`, 'A,Mug,10,8,1,2001-01-01');

    await expect(load(file('End date'))).rejects.toThrow('"End date" may start or end a sale');
    expect(await load(file('new_to_date'))).toMatchObject({ format: 'magento', added: 1 });
  });

  it('is named in the report, unless it went into the specification', async () => {
    const file = lines('Type,Nom,Tarif régulier,Poids (kg),Position', 'simple,Mug,€5,2,0');

    expect((await load(file, { map: 'name=Nom' })).notes).toEqual([
      'Columns left out, which --map can name: "Position".',
    ]);
  });

  it('is left out if it is empty, or plainly about something else', async () => {
    const header = 'Name,Price,Cost price,Tax status,Display,Publisher,Active ingredient,Tags,Discount';

    expect(await load(lines(header, 'Mug,5,1,taxable,6 inch,Acme,Mint,hidden,'))).toMatchObject({ added: 1 });
  });
});

describe('a sale price', () => {
  const sales = async () =>
    (await products()).map((product) => [product.sale_starts_at?.toJSON(), product.sale_ends_at?.toJSON()]);

  it('counts only where "On Sale" says so', async () => {
    await load(lines('Title,Price,Sale Price,On Sale', 'Mug,10,8,No', 'Jug,10,8,Yes', 'Cup,10,8,'));

    expect(await column('price_now')).toEqual(['10.00', '8.00', '10.00']);
  });

  it('ends at the regular price, although "Price" repeats it', async () => {
    await load(lines('Name,Price,Regular price,Sale price,Sale ends', 'Mug,8,10,8,2001-01-01'));

    expect(await column('price_now')).toEqual(['10.00']);
  });

  it('is stored with its start and end, in UTC or in --time-zone', async () => {
    const file = lines(
      'name,price,special_price,special_price_from_date,special_price_to_date',
      'Mug,10,8,2999-11-20,2999-11-30',
    );

    expect((await load(file)).notes).toContainEqual(expect.stringContaining('--time-zone'));
    expect(await sales()).toEqual([['2999-11-20T00:00:00.000Z', '2999-12-01T00:00:00.000Z']]);
    expect(await products()).toMatchObject([{ price_now: '10.00', sale_price: '8.00' }]);

    await load(file, { timeZone: 'Asia/Shanghai' });
    expect(await sales()).toEqual([['2999-11-19T16:00:00.000Z', '2999-11-30T16:00:00.000Z']]);
  });

  it('has 01/02/2999 settled by a later date or by --dates, and never by a guess', async () => {
    const file = lines('name,price,sale price,sale starts', 'Mug,10,8,01/02/2999');
    await expect(load(file)).rejects.toThrow(/Line 2: "01\/02\/2999".*--dates/s);

    await load(`${file}Jug,10,8,02/13/2999\n`);
    expect((await sales())[0]?.[0]).toMatch(/^2999-01-02/);

    await load(file, { dates: 'day-first' });
    expect((await sales())[0]?.[0]).toMatch(/^2999-02-01/);
  });
});

describe('stock and categories', () => {
  it('take "In stock" for a count if it holds more than 0 and 1', async () => {
    await load(lines('name,price,in stock', 'Mug,5,1', 'Jug,5,0'));
    expect(await column('stock')).toEqual([null, 0]);

    await load(lines('name,price,in stock', 'Mug,5,1', 'Jug,5,25'));
    expect(await column('stock')).toEqual([1, 25]);
  });

  it('follow "in stock" over a count, and slashes from a shared top', async () => {
    await load(lines('sku,name,price,categories,qty,is_in_stock', 'A,Mug,10,"Root/Home,Root/Home/Mugs",5,0'));
    await load(lines('name,price,category', 'Jug,5,"Root/Home,Root/Home/Jugs"', 'Cap,5,Hats/Caps'));

    expect(await column('available')).toEqual([false, true, true]);
    expect(await column('category')).toEqual(['Root > Home > Mugs', 'Root > Home > Jugs', 'Hats/Caps']);
  });
});

describe('the report says what was assumed', () => {
  it.each([
    ['no currency', lines('商品名,単価', '茶碗,1200'), /taken as USD.*--currency/],
    [
      'tracked stock with no count',
      lines('Title,Variant Price,Variant Inventory Tracker', 'Mug,€5,shopify'),
      /no count/,
    ],
    ['availability in other words', lines('name,price,availability', 'Mug,€5,soon'), /taken as "in stock"/],
    ['a sale price above the price', lines('name,price,sale price', 'Mug,€5,€9'), /above the price/],
    [
      'a sale that ends before it starts',
      lines('name,price,sale price,sale starts,sale ends', 'Mug,€5,€4,2999-02-01T00:00Z,2999-01-01T00:00Z'),
      /Line 2: The sale ends before it starts/,
    ],
    ['an empty switch', lines('name,price,visible', 'Mug,€5,yes', 'Jug,€5,'), /Line 3: .* is published/],
  ])('for %s', async (_, file, note) => {
    expect((await load(file)).notes).toEqual([expect.stringMatching(note)]);
  });
});
