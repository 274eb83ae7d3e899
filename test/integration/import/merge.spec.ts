import { describe, expect, it } from '@jest/globals';
import { createDataSource } from '../../../apps/catalog/src/database/data-source.js';
import { eventually, startPgBouncer, startProxy } from '../../support/index.js';
import { HAT, lines, shopify, useCatalog } from './catalog.js';

const { column, connect, load, products, rowVersions, sql, url } = useCatalog();

const CAP = 'cap,Cap,Wear,Title,Default Title,,5';

describe('importing again', () => {
  it('writes no row when nothing changed, and only the row that did', async () => {
    await load(shopify(...HAT, CAP));
    const before = await rowVersions();

    expect(await load(shopify(CAP, ...HAT))).toMatchObject({ added: 0, changed: 0, unchanged: 2 });
    expect(await rowVersions()).toEqual(before);

    expect(await load(shopify(...HAT, CAP).replace('H-L,10', 'H-L,11'))).toMatchObject({
      changed: 1,
      unchanged: 1,
    });
    expect((await rowVersions()).filter((row) => !before.includes(row))).toEqual([
      expect.stringContaining('product_variants'),
    ]);
  });

  it.each([
    ['handle', lines('handle,name,price', 'm,Mug,5'), lines('handle,name,price', 'm,Cup,6')],
    ['source id', lines('id,sku,name,price', '7,A,Mug,5'), lines('id,sku,name,price', '7,B,Mug,6')],
    ['SKU', lines('id,sku,name,price', '7,A,Mug,5'), lines('id,sku,name,price', '8,A,Cup,6')],
    ['name', lines('name,price', 'Mug,5'), lines('name,price', 'Mug,6')],
  ])('keeps the id and the address of a product known by its %s', async (_, first, second) => {
    await load(first);
    const [before] = await products();

    expect(await load(second)).toMatchObject({ added: 0, changed: 1 });
    expect(await products()).toMatchObject([{ id: before?.id, handle: before?.handle, price: '6.00' }]);
  });

  it('does not mix up products that share only a name', async () => {
    await load(lines('name,price', 'Mug,5', 'Mug,6'));
    expect(await load(lines('name,price', 'Mug,6', 'Mug,5'))).toMatchObject({ unchanged: 2 });

    await load(lines('sku,name,price', 'A,Jug,5'));
    expect(await load(lines('sku,name,price', 'B,Jug,6'))).toMatchObject({ added: 1, changed: 0 });
  });

  it('keeps variants by their options or SKU, and removes those that are gone', async () => {
    await load(shopify(...HAT));
    const [[, medium, large]] = await column('variants');

    await load(shopify('hat,Hat,Wear,Size,M,NEW,9', 'hat,,,,Large,H-L,10', 'hat,,,,XL,,12'));

    expect(await products()).toMatchObject([
      {
        price: '9.00',
        variants: [
          { id: medium.id, sku: 'NEW' },
          { id: large.id, options: { Size: 'Large' } },
          { price: '12.00' },
        ],
      },
    ]);
  });

  it('leaves a variant as it is when its row is skipped', async () => {
    await load(shopify(...HAT));
    const before = await rowVersions();

    expect(await load(shopify(...HAT).replace('H-S,8', 'H-S,#REF!'))).toMatchObject({
      unchanged: 1,
      skipped: 1,
    });
    expect(await rowVersions()).toEqual(before);
  });

  it('leaves alone what the file has no column for', async () => {
    await load(lines('sku,name,price,stock,description,category,published', 'A,Mug,€5,3,Blue,Cups,no'));
    await load(shopify(...HAT));

    const { skips } = await load(lines('sku,handle,name,price', 'A,,Mug,6', ',hat,Hat,1', 'B,,Jug,7'));

    expect(skips).toEqual([{ line: 3, reason: expect.stringContaining('has variants') }]);
    expect(await products()).toMatchObject([
      { price: '6.00', currency: 'EUR', stock: 3, description: 'Blue', category: 'Cups', published: false },
      { price: '8.00', variants: { length: 3 } },
      { name: 'Jug', currency: 'EUR' },
    ]);
  });
});

describe('the options', () => {
  it("--unpublish-missing hides only this shop's products that the file lacks, until they are back", async () => {
    await load(lines('name,price', 'Other,1'), { shop: 'Elsewhere' });
    const all = lines('name,price', 'Kept,1', 'Unreadable,1', 'Gone,1');
    const flags = { shop: 'Here', unpublishMissing: true };
    await load(all, flags);

    expect(await load(lines('name,price', 'Kept,1', 'Unreadable,?'), flags)).toMatchObject({
      unpublished: 1,
    });
    expect(await column('published')).toEqual([true, true, true, false]);

    await load(all, flags);
    expect(await column('published')).not.toContain(false);
  });

  it('--dry-run reports what the import then does, and uses up no id', async () => {
    await load(shopify(...HAT));
    const before = await rowVersions();
    const file = shopify(...HAT.slice(0, 2), 'mug,Mug,Cups > Big,Size,S,,4');

    const rehearsal = await load(file, { dryRun: true });
    expect(await rowVersions()).toEqual(before);

    expect(await load(file)).toEqual({ ...rehearsal, dryRun: false, added: 1, changed: 1 });
    const [hat, mug] = await column('id');
    expect(mug - hat).toBe(1);
  });

  it('--shop takes a name or an id, and the default shop outlasts a new name and a neighbour', async () => {
    await load(shopify(CAP));
    await sql(`UPDATE shops SET name = 'Renamed'`);
    await load(shopify(CAP), { shop: 'Second' });
    const [, id] = await column('shop_id');

    expect(await load(shopify(CAP))).toMatchObject({ unchanged: 1, shops: ['Renamed'] });
    expect(await load(shopify(CAP), { shop: id })).toMatchObject({ unchanged: 1, shops: ['Second'] });
    expect(await load(lines('shop,name,price', 'second,Cap,5', 'Third,Cap,5'))).toMatchObject({
      added: 1,
      unchanged: 1,
    });
    await expect(load(shopify(CAP), { shop: '987654' })).rejects.toThrow('no shop with the id 987654');
  });
});

describe('the catalog that is there', () => {
  it('loses its sample to the first import that succeeds, and nothing else', async () => {
    await sql(`
      INSERT INTO shops (id, name, is_sample) VALUES (1, 'Sample', true), (2, 'Mine', false);
      INSERT INTO categories (id, name, parent_id, is_sample)
      VALUES (1, 'Unused', NULL, true), (2, 'Home', NULL, true), (3, 'Used', 2, true);
      INSERT INTO products (shop_id, category_id, name, price, is_sample)
      VALUES (1, 1, 'Demo', 1, true), (2, 3, 'Own', 1, false)`);
    await expect(load(lines('name,price', 'Mug,?'))).rejects.toThrow('No row');
    expect(await column('name')).toEqual(['Demo', 'Own']);

    expect(await load(lines('name,price,category', 'Mug,5,home > USED'))).toMatchObject({
      replacedSample: true,
    });

    expect(await products()).toMatchObject(
      ['Own', 'Mug'].map((name) => ({ name, shop: 'Mine', category: 'Home > Used' })),
    );
    expect(await sql('SELECT FROM categories')).toHaveLength(2);
  });

  it('keeps a product that its owner added to a sample shop, and puts no import under that shop', async () => {
    await sql(`INSERT INTO shops (id, name, level, is_sample) VALUES (1, 'Sample', 5, true);
      INSERT INTO products (shop_id, name, price, is_sample) VALUES (1, 'Demo', 1, true), (1, 'Own', 1, false)`);

    await load(lines('name,price', 'Mug,5'));

    expect(await load(lines('name,price', 'Jug,5'))).toMatchObject({ replacedSample: false });

    expect(await column('name')).toEqual(['Own', 'Mug', 'Jug']);
    expect(await column('shop')).toEqual(['Sample', 'My shop', 'My shop']);

    await load(lines('name,price', 'Cup,5'), { shop: 'Sample' });
    expect(await sql(`SELECT level FROM shops WHERE name = 'Sample'`)).toEqual([{ level: null }]);
  });

  it('is unchanged when the last write of an import fails', async () => {
    await load(shopify(CAP));
    const before = await rowVersions();
    await sql(`ALTER TABLE product_variants ADD CONSTRAINT refusal CHECK (sku <> 'H-L')`);

    const attempt = load(shopify(`${CAP}0`, ...HAT)).finally(() =>
      sql('ALTER TABLE product_variants DROP CONSTRAINT refusal'),
    );

    await expect(attempt).rejects.toThrow('refusal');
    expect(await rowVersions()).toEqual(before);
  });

  it('may have rows with ids that others chose', async () => {
    await sql(`
      INSERT INTO shops (name) VALUES ('Mine');
      INSERT INTO products (id, shop_id, name, price)
      SELECT last_value + step, (SELECT id FROM shops), 'By SQL', 1 FROM products_id_seq, generate_series(1, 3) step`);

    expect(await load(shopify(...HAT, CAP))).toMatchObject({ added: 2 });
  });

  it('is not kept locked by an import that loses its connection', async () => {
    const proxy = await startProxy(url());
    const lossy = await createDataSource({ connectionString: proxy.url }).initialize();
    // The import comes to wait for this table, with its turn taken. Then its network goes silent.
    const holder = await connect();
    await holder.query('BEGIN; LOCK categories');
    const deadlines = { statementMs: 2_500, silenceMs: 1_000 };
    const lost = load(shopify(CAP), {}, lossy, { deadlines }).catch((error: unknown) => error);
    await eventually(async () => {
      expect(
        await sql(`SELECT FROM pg_locks WHERE relation = 'categories'::regclass AND NOT granted`),
      ).toHaveLength(1);
    });
    proxy.blackHole();
    await holder.end();

    expect(await load(shopify(...HAT))).toMatchObject({ added: 1 });
    expect(await lost).toMatchObject({ message: expect.stringContaining('did not answer') });
    await proxy.stop();
    await lossy.destroy();
  });

  it('gets each product once from imports that start together, even through PgBouncer', async () => {
    const pooler = await startPgBouncer(url(), { poolSize: 2 });
    const pooled = await createDataSource({ connectionString: pooler.url }).initialize();

    const reports = await Promise.all([1, 2, 3].map(() => load(shopify(...HAT, CAP), {}, pooled))).finally(
      async () => {
        await pooled.destroy();
        await pooler.stop();
      },
    );

    expect(reports.map(({ added }) => added).toSorted((a, b) => a - b)).toEqual([0, 0, 2]);
    expect(await column('name')).toEqual(['Hat', 'Cap']);
  });
});
