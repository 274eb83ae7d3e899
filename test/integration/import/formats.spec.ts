import { describe, expect, it } from '@jest/globals';
import { lines, useCatalog } from './catalog.js';

const { load, products } = useCatalog();

describe('a Shopify export', () => {
  const OLD_HEADER =
    'Handle,Title,Body (HTML),Vendor,Product Category,Type,Published,Option1 Name,Option1 Value,Variant SKU,' +
    'Variant Inventory Tracker,Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src,' +
    'Image Position,Cost per item,Price / International,Status';
  const NEW_HEADER =
    'URL handle,Title,Description,Vendor,Product category,Type,Published on online store,Option1 name,' +
    'Option1 value,SKU,Inventory tracker,Inventory quantity,Price,Compare-at price,Product image URL,' +
    'Image position,Cost per item,Price / International,Status';
  const ROWS = [
    'apron,Apron,"<p>Linen,\n""washed""</p>",Loom,"Food, Drink > Linen",Aprons,TRUE,Size,L,A-L,shopify,3,24,30,https://x.example/b.jpg,2,7.77,99,active',
    'apron,,,,,,,,S,A-S,shopify,4,19.5,25,https://x.example/a.jpg,1,7.77,99,',
    'apron,,,,,,,,,,,,,,https://x.example/c.jpg,3,,,',
    'spoon,Spoon,,,,Tools,TRUE,Title,Default Title,S-1,,0,5,0.00,,,7.77,,draft',
  ];

  it.each([
    ['old', OLD_HEADER],
    ['new', NEW_HEADER],
  ])('with the %s headers makes one product of the rows that share a handle', async (_, header) => {
    expect(await load(lines(header, ...ROWS))).toMatchObject({ format: 'shopify', added: 2, skipped: 0 });

    const stored = await products();
    expect(stored).toMatchObject([
      {
        handle: 'apron',
        description: '<p>Linen,\n"washed"</p>',
        category: 'Food, Drink > Linen',
        specification: { Brand: 'Loom' },
        price: '19.50',
        compare_at_price: '25.00',
        stock: 7,
        published: true,
        pictures: ['a', 'b', 'c'].map((name) => `https://x.example/${name}.jpg`),
        variants: [
          { sku: 'A-L', options: { Size: 'L' }, price: '24.00', stock: 3 },
          { sku: 'A-S', options: { Size: 'S' }, price: '19.50', stock: 4 },
        ],
      },
      {
        sku: 'S-1',
        category: 'Tools',
        price: '5.00',
        compare_at_price: null,
        stock: null,
        published: false,
        variants: [],
      },
    ]);
    expect(JSON.stringify(stored)).not.toContain('7.77');
  });

  it('takes rows that lie apart, and a title that every row repeats', async () => {
    const report = await load(
      lines(
        'Handle,Title,Option1 Name,Option1 Value,Variant Price',
        'hat,,,S,8',
        'hat,Hat,Size,M,9',
        'cap,Cap,Fit,Low,5',
        'hat,Hat,Size,L,10',
      ),
    );

    expect(report).toMatchObject({ added: 2, skipped: 0 });
    expect((await products())[0]).toMatchObject({
      price: '8.00',
      variants: ['S', 'M', 'L'].map((Size) => ({ options: { Size } })),
    });
  });

  it('gives each skipped row its line and reason, counting the lines inside cells', async () => {
    const { skips } = await load(
      lines(
        'Handle,Title,Body (HTML),Option1 Name,Option1 Value,Variant Price,Price / Europe,Image Src',
        'hat,Hat,"one\ntwo",Size,M,9,,',
        'hat,,,,L,ask us,,',
        'hat,,,,M,11,,',
        'ghost,,,,,,,https://x.example/g.jpg',
        'cap,Cap,,Title,Default Title,,12,',
        'cap,,,,,,,https://x.example/c.jpg',
      ),
    );

    expect(skips).toEqual([
      { line: 4, reason: '"ask us" in "Variant Price" is not a price.' },
      { line: 5, reason: 'It has the same options and SKU as line 2.' },
      { line: 6, reason: 'Its product, "ghost", has no row of its own in the file.' },
      { line: 7, reason: 'It has no price.' },
      { line: 8, reason: 'Its product, on line 7, is skipped.' },
    ]);
  });
});

describe('a WooCommerce export', () => {
  it('joins variations to parents named by SKU or id, and prices parents and groups by their cheapest', async () => {
    const report = await load(
      lines(
        'ID,Type,SKU,Name,Published,Description,In stock?,Stock,Sale price,Regular price,Categories,Images,Parent,Grouped products,Attribute 1 name,Attribute 1 value(s),Attribute 1 visible',
        '5,variation,,Vest - Red,1,,1,parent,18,22,,,id:1,,Color,Red,',
        '1,variable,VEST,Vest,1,Warm\\nWool,1,9,,,"Sale, Wear > Tops\\, knitted","https://x.example/w_1,h_2/a.jpg, https://x.example/b.jpg",,,Color,"Red, Blue",1',
        '6,variation,V-B,Vest - Blue,1,,1,,,20,,,VEST,,Color,Blue,',
        '7,variation,V-G,Vest - Grey,0,,1,,,1,,,VEST,,Color,Grey,',
        "2,simple,,Socks &amp; laces,'-1,,0,,,30,Uncategorized,,,,Supplier,Secret,0",
        '3,grouped,SET,Set,1,,1,,,,,,,"VEST, id:2",,,',
      ),
    );

    expect(report).toMatchObject({
      format: 'woocommerce',
      skips: [{ line: 5, reason: 'The variation is switched off.' }],
    });
    const stored = await products();
    expect(stored).toMatchObject([
      {
        handle: 'vest',
        description: 'Warm\nWool',
        category: 'Wear > Tops, knitted',
        color: 'Red, Blue',
        price: '18.00',
        compare_at_price: '22.00',
        stock: 9,
        pictures: ['https://x.example/w_1,h_2/a.jpg', 'https://x.example/b.jpg'],
        variants: [{ options: { Color: 'Red' } }, { options: { Color: 'Blue' }, price: '20.00' }],
      },
      { name: 'Socks & laces', published: false, stock: 0, category: null },
      { name: 'Set', price: '18.00' },
    ]);
    expect(JSON.stringify(stored)).not.toContain('Secret');
  });

  it('uses a sale price only between its dates', async () => {
    const { skips } = await load(
      lines(
        'Type,Name,Date sale price starts,Date sale price ends,Sale price,Regular price',
        'simple,Now,2001-01-01 0:00:00,2999-01-01 23:59:59,1,2',
        'simple,Over,,01/02/2001,1,2',
        'simple,Later,2999-01-01,,1,2',
        'simple,Unclear,,Friday,1,2',
      ),
    );

    expect((await products()).map(({ price }) => price)).toEqual(['1.00', '2.00', '2.00']);
    expect(skips).toEqual([{ line: 5, reason: expect.stringContaining('"Friday"') }]);
  });

  it('in another language needs only --map', async () => {
    const file = lines(
      'ID;Tipo;Nombre;Precio normal;Superior;Nombre del atributo 1;Valor(es) del atributo 1',
      '1;variable;Taza;;;Talla;"S, M"',
      '2;variation;Taza - S;9,50;id:1;Talla;S',
    );
    await expect(load(file)).rejects.toThrow(/"Nombre", "Precio normal".*--map "name=COLUMN,price=COLUMN"/);

    await load(file, { map: 'name=Nombre,price=precio normal,parent=Superior' });

    expect(await products()).toMatchObject([
      { name: 'Taza', price: '9.50', variants: [{ options: { Talla: 'S' } }] },
    ]);
  });
});

describe('a plain table', () => {
  it('keeps products of one name apart, and leaves out the columns it does not know', async () => {
    const report = await load(lines('Name,Cost,Price', 'Mug,1,5', 'Mug,1,6', 'Mug 2,1,7', '茶壶,1,8'));

    expect(report.notes).toEqual([expect.stringContaining('"Cost"')]);
    const [, second] = await products();
    expect((await products()).map(({ handle }) => handle)).toEqual([
      'mug',
      `mug--${second?.id}`,
      'mug-2',
      '茶壶',
    ]);
  });

  it('never takes a cost for the price, nor chooses between two prices', async () => {
    await expect(load(lines('Name,Cost price', 'Mug,1'))).rejects.toThrow('--map "price=COLUMN"');
    const file = lines('Name,Price (EUR),Price (GBP)', 'Mug,6,5');
    await expect(load(file)).rejects.toThrow('Several columns give the price');

    await load(file, { map: 'price=Price (GBP)' });

    expect(await products()).toMatchObject([{ price: '5.00', currency: 'GBP' }]);
  });

  it('leaves out a known column that means something else, if --map says so', async () => {
    await load(lines('name,price,status,parent', 'Mug,5,new,Kitchen'), { map: 'status=,parent=' });

    expect(await products()).toMatchObject([{ name: 'Mug', published: true }]);
  });

  it('takes the currency from the row, then the flag, and does not pick one for ¥', async () => {
    await load(lines('name,price,currency', 'A,5,cad', 'B,£5,', 'C,5,'), { currency: 'eur' });
    const { notes } = await load(lines('name,price', 'D,¥5'));

    expect((await products()).map(({ currency }) => currency)).toEqual(['CAD', 'GBP', 'EUR', null]);
    expect(notes).toEqual([expect.stringContaining('--currency')]);
  });

  it('skips the rows that it cannot be sure of', async () => {
    const { added, skips } = await load(
      lines(
        'name,sku,price,stock,status',
        'Mug,M,5,,Sold out',
        'Cup,M,6,,',
        'Jug,J,12,50,,',
        ',N,5,,',
        'Pot,P,5,a few,',
        'Pan,Q,5,,embargoed',
        `${'x'.repeat(501)},X,5,,`,
        'Total,,43,,',
      ),
    );

    expect(added).toBe(1);
    expect(await products()).toMatchObject([{ name: 'Mug', stock: 0, published: true }]);
    expect(skips.map(({ reason }) => reason)).toEqual(
      ['same SKU as line 2', '6 cells', 'no name', '"a few"', '"embargoed"', 'over 500', 'totals'].map(
        (words) => expect.stringContaining(words),
      ),
    );
  });

  it('stores text as text, and no address that could run a script', async () => {
    const name = `') OR true -- $1 \\ {a}`;
    await load(lines('name\tprice\tcategory\timage', `${name}\t5\t${name}\tjavascript:alert(1)|n/a|/a.png`), {
      shop: name,
    });

    expect(await products()).toMatchObject([{ name, shop: name, category: name, pictures: ['/a.png'] }]);
  });
});
