import { describe, expect, it } from '@jest/globals';
import { lines, useCatalog } from './catalog.js';

const { column, load, products } = useCatalog();

describe("another platform's export needs no option", () => {
  it('Google Merchant', async () => {
    const rows = [
      'id,item group id,title,link,image_link,availability,price,sale_price,sale_price_effective_date,color,size,product_type,google_product_category',
      'T1,T,Tee - Red / S,https://x.example/t,https://x.example/r.jpg,in_stock,15.00 EUR,9.00 EUR,2001-02-24T13:00-0800/2001-02-28T15:30-0800,Red,S,Wear > Tops,212',
      'M,,Mug,https://x.example/m,,out of stock,5.00 EUR,4.00 EUR,2001-01-01T00:00Z/2999-01-01T12:00+0100,Blue,,,2169',
      'T2,T,Tee - Blue / M,https://x.example/t,https://x.example/b.jpg,out_of_stock,14.00 EUR,,,Blue,M,Wear > Tops,212',
    ].map((row) => row.replaceAll(',', '\t'));

    expect(await load(lines(...rows))).toMatchObject({ format: 'google', added: 2, skipped: 0, notes: [] });
    expect(await products()).toMatchObject([
      {
        name: 'Tee',
        price_now: '14.00',
        currency: 'EUR',
        category: 'Wear > Tops',
        pictures: { length: 2 },
        variants: [
          {
            sku: 'T1',
            options: { Color: 'Red', Size: 'S' },
            picture: 'https://x.example/r.jpg',
            stock: null,
          },
          { sku: 'T2', options: { Color: 'Blue', Size: 'M' }, stock: 0 },
        ],
      },
      { price_now: '4.00', sale_ends_at: new Date('2999-01-01T11:00Z'), available: false, category: null },
    ]);
    expect(await load(lines(...rows))).toMatchObject({ unchanged: 2 });
  });

  it('Squarespace', async () => {
    const report = await load(
      lines(
        'Product ID [Non Editable],Variant ID [Non Editable],Product Type [Non Editable],Product Page,Product URL,Title,SKU,Option Name 1,Option Value 1,Price,Sale Price,On Sale,Stock,Categories,Visible,Hosted Image URLs',
        'p1,v1,PHYSICAL,shop,mug,Mug,A,Size,S,10.00,7.00,No,Unlimited,"/sale, /home/cups",Yes,https://x.example/a.jpg https://x.example/b.jpg',
        ',v2,,,,,B,Size,L,12.00,9.00,Yes,3,,,',
        'p2,v3,PHYSICAL,shop,jug,Jug,C,,,20.00,0.00,No,1,,No,',
      ),
    );

    expect(report).toMatchObject({ format: 'squarespace', skipped: 0 });
    expect(await products()).toMatchObject([
      {
        handle: 'mug',
        price_now: '9.00',
        category: 'sale',
        other_categories: ['home > cups'],
        pictures: { length: 2 },
        variants: [
          { sku: 'A', sale_price: null },
          { sku: 'B', options: { Size: 'L' }, stock: 3 },
        ],
      },
      { sku: 'C', published: false, category: null, variants: [] },
    ]);
  });

  it('Magento', async () => {
    const file = lines(
      'sku,store_view_code,attribute_set_code,product_type,categories,name,product_online,visibility,price,special_price,special_price_to_date,url_key,msrp_display_actual_price_type,qty,is_in_stock,website_id,bundle_price_type,associated_skus,configurable_variations',
      'T-S,,Default,simple,,Tee-S,1,Not Visible Individually,20.0000,15.0000,2/19/18,t-s,Use config,5.0000,1,0,,,',
      'T-M,,Default,simple,,Tee-M,2,Not Visible Individually,1.0000,,,t-m,,5.0000,1,0,,,',
      'T,,Default,configurable,"Default Category/Wear,Default Category/Wear/Tops\\/Tees",Tee,1,"Catalog, Search",,,,tee,,0.0000,1,0,,,"sku=T-S,shirt_size=S|sku=T-M,shirt_size=M"',
      'T,de,Default,configurable,,Hemd,,,,,,hemd,,,,,,,',
      'P,,Default,simple,Default Category,Peg,1,Not Visible Individually,2.0000,,,peg,,9.0000,1,0,,,',
      'SET,,Default,grouped,,Set,1,Search,,,,set,,0.0000,1,0,,P=5.0000,',
    );

    expect(await load(file)).toMatchObject({
      format: 'magento',
      added: 3,
      skips: [{ line: 3 }, { line: 5 }],
    });
    const stored = await products();
    expect(stored).toMatchObject([
      {
        sku: 'T',
        price_now: '20.0000',
        stock: 5,
        category: 'Wear > Tops/Tees',
        variants: [{ sku: 'T-S', options: { 'Shirt size': 'S' } }],
      },
      { sku: 'P', published: true, listed: false, category: null },
      { sku: 'SET', listed: true, search_only: true, available: true, member_ids: [stored[1]?.id] },
    ]);
    expect(await load(file)).toMatchObject({ unchanged: 3, unpublished: 0 });
  });

  it('PrestaShop', async () => {
    const report = await load(
      lines(
        'Product ID;Active (0/1);Name *;Categories (x,y,z...);Price tax excluded;Wholesale price;On sale (0/1);Discount amount;Discount percent;Discount from (yyyy-mm-dd);Discount to (yyyy-mm-dd);Reference #;Quantity;Visibility;Unit price;Available for order (0 = No, 1 = Yes);Product available date;Show price (0 = No, 1 = Yes);Available online only (0 = No, 1 = Yes)',
        '1;1;Tea;2,Drinks;10.05;3;0;;50;2001-01-01;2999-01-01;TEA;7;both;20.00;1;2013-03-01;1;0',
        '2;0;Pot;;30;3;1;5;;0000-00-00;0000-00-00;POT;7;;;0;;1;1',
        '3;1;Cup;;4;3;1;1;;2001-01-01;2002-01-01;CUP;7;none;;1;;1;0',
      ),
    );

    expect(report).toMatchObject({ format: 'prestashop', skipped: 0 });
    expect(report.notes).toContainEqual(expect.stringContaining('without tax'));
    expect(await products()).toMatchObject([
      { sku: 'TEA', price: '10.05', price_now: '5.03', category: 'Drinks', available: true },
      { price_now: '25.00', published: false, available: false },
      { price_now: '4.00', published: true, listed: false },
    ]);
  });

  it('Medusa', async () => {
    const file = lines(
      'Product Id,Product Handle,Product Title,Product Status,Product Thumbnail,Product Discountable,Variant Title,Variant SKU,Variant Price EUR,Variant Price USD,Variant Option 1 Name,Variant Option 1 Value,Product Image 1 Url',
      ',tee,Tee,draft,https://x.example/t.jpg,TRUE,S,T-S,10,15,Size,S,https://x.example/1.jpg',
      ',tee,Tee,draft,https://x.example/t.jpg,TRUE,M,T-M,11,16,Size,M,https://x.example/1.jpg',
      ',mug,Mug,proposed,,TRUE,Default variant,MUG,,7,Default option,Default option value,',
    );

    const report = await load(file);
    expect(report).toMatchObject({
      format: 'medusa',
      skipped: 0,
      notes: [expect.stringContaining('--currency')],
    });
    expect(await products()).toMatchObject([
      { published: false, price: '10.00', currency: 'EUR', pictures: { length: 2 }, variants: { length: 2 } },
      { published: false, price: '7.00', currency: 'USD', sku: 'MUG', variants: [] },
    ]);

    await load(file, { currency: 'USD' });
    expect(await column('price')).toEqual(['15.00', '7.00']);
  });
});

describe('variants in a plain table', () => {
  it.each([
    [
      'continue the row above',
      'Product URL,Title,SKU,Option Name 1,Option Value 1,Price',
      'mug,Mug,A,Size,S,10',
      ',,B,Size,L,12',
    ],
    ['continue it with only a size', 'Name,SKU,Size,Price', 'Mug,A,S,10', ',B,L,12'],
    ['share a handle', 'Handle,Name,SKU,Size,Price', 'mug,Mug,A,S,10', 'mug,Mug,B,L,12'],
    ['share a name', 'Name,SKU,Option 1 name,Option 1 value,Price', 'Mug,A,Size,S,10', 'Mug,B,Size,L,12'],
    ['share a group id', 'Group ID,Name,SKU,Size,Price', '7,Mug (S),A,S,10', '7.0,Mug (L),B,L,12'],
    [
      "name their product's SKU",
      'Parent SKU,Name,SKU,Size,Price',
      'M,Small,A,S,10',
      ',Mug,M,,',
      'M,Large,B,L,12',
    ],
  ])('may %s', async (_, ...rows) => {
    expect(await load(lines(...rows))).toMatchObject({ added: 1, skipped: 0 });
    expect(await products()).toMatchObject([
      {
        name: 'Mug',
        price: '10.00',
        size: null,
        variants: [
          { sku: 'A', options: { Size: 'S' } },
          { sku: 'B', options: { Size: 'L' }, price: '12.00' },
        ],
      },
    ]);
    expect(await load(lines(...rows))).toMatchObject({ unchanged: 1 });
  });

  it('are each hidden by their own row', async () => {
    const header = 'group id,name,size,price,active';
    await load(lines(header, 'A,Tee,S,1,no', 'A,Tee,M,9,yes', 'B,Cap,S,5,no', 'B,Cap,M,5,no'));

    expect(await products()).toMatchObject([
      { published: true, price: '9.00', variants: [{ options: { Size: 'M' } }] },
      { published: false, variants: { length: 2 } },
    ]);
  });
});

it.each([
  'ID,Typ,Name,Sichtbarkeit im Katalog,Regulärer Preis',
  'ID,Tipo,Nombre,Visibilidad en el catálogo,Precio normal',
  'ID,Tipo,Nome,Visibilidade no catálogo,Preço',
  'ID,类型,名称,在列表页可见,常规售价',
  'ID,タイプ,名前,カタログの表示,標準価格',
])('knows WooCommerce by %s, and makes no category of its type', async (header) => {
  expect(await load(lines(header, '1,simple,Mug,hidden,10'))).toMatchObject({ format: 'woocommerce' });
  expect(await products()).toMatchObject([{ category: null, listed: false }]);
});
