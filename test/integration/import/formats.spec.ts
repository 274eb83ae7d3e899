import { describe, expect, it } from '@jest/globals';
import { lines, useCatalog } from './catalog.js';

const { column, load, products } = useCatalog();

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
        stock: 7,
        published: true,
        pictures: ['a', 'b', 'c'].map((name) => `https://x.example/${name}.jpg`),
        variants: [
          { sku: 'A-L', options: { Size: 'L' }, price: '24.00', stock: 3 },
          { sku: 'A-S', options: { Size: 'S' }, price: '19.50', compare_at_price: 25, stock: 4 },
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

  it('keeps a "Default Title" as a variant when another follows it', async () => {
    const header = 'Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price';
    const report = await load(lines(header, 'mug,Mug,Title,Default Title,M,10', 'mug,,,Large,L,12'));

    expect(report.skipped).toBe(0);
    expect(await products()).toMatchObject([
      {
        price: '10.00',
        sku: null,
        variants: [
          { sku: 'M', options: { Title: 'Default Title' }, price: '10.00' },
          { sku: 'L', options: { Title: 'Large' }, price: '12.00' },
        ],
      },
    ]);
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
  it('joins variations to parents named by SKU or id, and groups to their members', async () => {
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
        category: 'Sale',
        other_categories: ['Wear > Tops, knitted'],
        color: 'Red, Blue',
        price: '20.00',
        price_now: '18.00',
        specification: {},
        stock: 9,
        pictures: ['https://x.example/w_1,h_2/a.jpg', 'https://x.example/b.jpg'],
        variants: [{ options: { Color: 'Red' } }, { options: { Color: 'Blue' }, price: '20.00' }],
      },
      { name: 'Socks & laces', published: false, stock: 0, category: null },
      { name: 'Set', member_ids: stored.slice(0, 2).map(({ id }) => id) },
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

    expect(await column('price_now')).toEqual(['1.00', '2.00', '2.00']);
    expect(skips).toEqual([{ line: 5, reason: expect.stringContaining('"Friday"') }]);
  });

  it('offers every value of an attribute that a variation leaves open, and states nothing twice', async () => {
    const attributes = [1, 2, 3].map((n) => `Attribute ${n} name,Attribute ${n} value(s)`).join();
    await load(
      lines(
        `Type,SKU,Name,Regular price,Parent,${attributes}`,
        'variable,TEE,Tee,,,Color,"Red, Blue",Size,"S, M",Fabric,"Wool, Silk"',
        'variation,,Tee - Red,25,TEE,Color,Red,Size,,,',
      ),
    );

    const [tee] = await products();
    expect(tee).toMatchObject({ color: 'Red, Blue', size: 'S, M' });
    expect(tee?.specification).toEqual({ Fabric: 'Wool, Silk' });
    expect(tee?.variants[0].options).toEqual({ Color: 'Red' });
    expect(tee?.options).toEqual([
      { name: 'Color', values: ['Red', 'Blue'] },
      { name: 'Size', values: ['S', 'M'] },
    ]);
  });

  it.each([
    'ID;类型;SKU;名称;已发布;在列表页可见;促销截止日期;税状态;有货？;库存;允许顾客评价？;促销价格;常规售价;分类;父级;属性 1 名称;属性 1 值',
    'ID;タイプ;SKU;名前;公開済み;カタログでの表示;セール価格の終了日;課税ステータス;在庫の有無;在庫;個別に販売しますか ?;セール価格;標準価格;カテゴリー;親;属性 1 の名前;属性 1 の値',
    'ID;Typ;Artikelnummer;Name;Veröffentlicht;Sichtbarkeit im Katalog;Datum, an dem Angebotspreis endet;Steuerstatus;Vorrätig?;Lager;Nur einzeln verkaufen?;Angebotspreis;Regulärer Preis;Kategorien;Übergeordnetes Produkt;Attribut 1 Name;Attribut 1 Wert(e)',
    'ID;Type;UGS;Nom;Publié;Visibilité dans le catalogue;Date de fin de promo;État de la TVA;En stock\u00a0?;Stock;Mis en avant ?;Tarif promo;Tarif régulier;Catégories;Parent;Nom de l’attribut 1;Valeur(s) de l’attribut 1 ',
    'ID;Tipo;SKU;Nombre;Publicado;Visibilidad en el catálogo;Día en que termina el precio rebajado;Estado del impuesto;¿Existencias?;Inventario;¿Está destacado?;Precio rebajado;Precio normal;Categorías;Superior;Nombre del atributo 1;Valor(es) del atributo 1',
    'ID;Tipo;SKU;Nome;Publicado;Visibilidade no catálogo;Data de preço promocional termina em;Status do imposto;Em estoque?;Estoque;Em destaque?;Preço promocional;Preço;Categorias;Ascendente;Nome do atributo 1;Valores do atributo 1',
  ])('needs no --map with the header %s', async (header) => {
    const report = await load(
      lines(
        header,
        '1;variable;T;Tee;1;visible;;taxable;1;;1;;;A > B, C;;Fit;S, M',
        '2;variation;T-S;Tee S;1;visible;2999-01-01;taxable;1;4;0;8;9,50;;id:1;Fit;S',
        '3;simple;D;Draft;-1;visible;2001-01-01;taxable;0;2;1;1;5;;;;',
        '4;simple;H;Aside;1;hidden;;taxable;1;;1;;5;;;;',
      ),
    );

    expect(report).toMatchObject({ format: 'woocommerce', skipped: 0 });
    expect(await products()).toMatchObject([
      {
        sku: 'T',
        price: '9.50',
        price_now: '8.00',
        stock: 4,
        category: 'A > B',
        variants: [{ options: { Fit: 'S' } }],
      },
      { published: false, price_now: '5.00', available: false },
      { published: true, listed: false },
    ]);
  });

  it('in any other language needs --map, also for what may hide a product', async () => {
    const file = lines(
      'ID;Tipo;Nome;Pubblicato;Prezzo di listino;Genitore;Nome dell’attributo 1;Valore dell’attributo 1',
      '1;variable;Tazza;-1;;;Taglia;"S, M"',
      '2;variation;Tazza - S;-1;9,50;id:1;Taglia;S',
    );
    const map = 'price=prezzo di listino,parent=Genitore';
    await expect(load(file)).rejects.toThrow("--map 'price=Prezzo di listino' --map status=Pubblicato");
    await expect(load(file, { map })).rejects.toThrow('"Pubblicato" may hide a product');

    await load(file, { map: `${map},published=Pubblicato` });

    expect(await products()).toMatchObject([
      { name: 'Tazza', price: '9.50', published: false, variants: [{ options: { Taglia: 'S' } }] },
    ]);
  });
});

describe('a plain table', () => {
  it('keeps products of one name apart, and leaves out the columns it does not know', async () => {
    const report = await load(lines('Name,Cost,Price', 'Mug,1,5', 'Mug,1,6', 'Mug 2,1,7', '茶壶,1,8'));

    expect(report.notes).toContainEqual(expect.stringContaining('"Cost"'));
    const [, second] = await products();
    expect((await products()).map(({ handle }) => handle)).toEqual([
      'mug',
      `mug--${second?.id}`,
      'mug-2',
      '茶壶',
    ]);
  });

  it('never takes a cost for the price, nor chooses between two prices', async () => {
    await expect(load(lines('Name,Cost price', 'Mug,1'))).rejects.toThrow('--map price=COLUMN');
    const file = lines('Name,Price (EUR),Price (GBP)', 'Mug,6,5');
    await expect(load(file)).rejects.toThrow('Several columns give the price');

    await load(file, { map: 'price=Price (GBP)' });
    expect(await products()).toMatchObject([{ price: '5.00', currency: 'GBP' }]);

    await load(file, { currency: 'EUR' });
    expect(await products()).toMatchObject([{ price: '6.00', currency: 'EUR' }]);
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
