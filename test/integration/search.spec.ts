import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { z } from 'zod';
import { afterTheBound, CatalogRows, idsFrom, NO_BACKGROUND_WORK } from '../support/catalog.js';
import {
  ADMIN_TOKEN,
  createDatabase,
  eventually,
  PATIENT_ENV,
  type Service,
  startService,
  type TestDatabase,
} from '../support/index.js';

interface Page {
  items: { id: string; name: string; price: string; offer?: { price: string } }[];
  total: number;
  totalCapped?: true;
}

let database: TestDatabase, rows: CatalogRows, service: Service;

beforeAll(async () => {
  database = await createDatabase({ catalog: true });
  rows = new CatalogRows(database);
  service = await startService({
    env: { DATABASE_URL: database.url, ...NO_BACKGROUND_WORK, ...PATIENT_ENV },
  });
});

afterAll(async () => {
  await service.stop();
  await database.drop();
});

async function list(path: string): Promise<Page> {
  const response = await service.fetch(path);
  expect(response.status).toBe(200);
  return (await response.json()) as Page;
}
const namesIn = async (path: string) => (await list(path)).items.map(({ name }) => name);
const idsIn = async (path: string) => (await list(path)).items.map(({ id }) => id);

/** A shop of its own keeps a test's products apart from the others'. */
async function shopWith(...products: Record<string, unknown>[]) {
  const shop_id = await rows.shop();
  const ids: string[] = [];
  for (const product of products) ids.push(await rows.product({ ...product, shop_id }));
  return { ids, path: `/shops/${shop_id}/products`, shop: shop_id };
}

describe('a search', () => {
  beforeAll(async () => {
    const { ids } = await shopWith(
      { name: 'Beanie', description: '<p class="soft">Goes with a <b>hoodie</b>. Caf&eacute; colours.</p>' },
      { name: 'Hoodie with Zipper', sku: 'WOO-HZ-7' },
      { name: 'Crème Brûlée Dishes', description: 'Fits <XL> ovens. Needs no battery.' },
      { name: '景德镇陶瓷茶杯', description: '手工制作，适合绿茶。' },
      { name: 'メンズＴシャツ' },
      { name: 'Чайник' },
      { name: 'Hoodie draft', published: false },
      { name: 'Hoodie unlisted', listed: false },
    );
    await rows.variant(String(ids[0]), { sku: 'BN-RED/2' });
    await afterTheBound();
  });

  it.each([
    ['hoodie', ['Hoodie with Zipper', 'Beanie']],
    ['  HOODIES ', ['Hoodie with Zipper', 'Beanie']],
    ['zipper hood', ['Hoodie with Zipper']],
    ['hoodie kettle', []],
    ['woo-hz-7', ['Hoodie with Zipper']],
    ['BN-RED/2', ['Beanie']],
    ['creme brulee dish', ['Crème Brûlée Dishes']],
    ['batteries xl', ['Crème Brûlée Dishes']],
    ['café', ['Beanie']],
    ['soft', []],
    ['茶杯', ['景德镇陶瓷茶杯']],
    ['瓷', ['景德镇陶瓷茶杯']],
    ['绿茶 陶瓷', ['景德镇陶瓷茶杯']],
    ['杯茶', []],
    ['tｼｬﾂ', ['メンズＴシャツ']],
    ['ЧАЙНИК', ['Чайник']],
    ['%', []],
    [`zipper' & !(\\:*`, ['Hoodie with Zipper']],
  ])('for %j finds %j', async (q, names) => {
    const page = await list(`/products?q=${encodeURIComponent(q)}`);
    expect([page.items.map(({ name }) => name), page.total]).toEqual([names, names.length]);
  });

  it('looks a product up by its own SKU or a variant’s', async () => {
    expect(await namesIn('/products?sku=WOO-HZ-7')).toEqual(['Hoodie with Zipper']);
    expect(await namesIn('/products?sku=BN-RED%2F2')).toEqual(['Beanie']);
    expect(await namesIn('/products?sku=WOO-HZ')).toEqual([]);
  });

  it('finds drafts and unlisted products in the admin list alone', async () => {
    const adminNames = async (query: string) =>
      ((await (await service.admin('GET', `/admin/products?${query}`)).json()) as Page).items.map(
        ({ name }) => name,
      );

    expect(await adminNames('published=false')).toEqual(['Hoodie draft']);
    expect(await adminNames('listed=false')).toEqual(['Hoodie unlisted']);
    expect(await adminNames('q=hoodie&sort=newest&limit=2')).toEqual(['Hoodie unlisted', 'Hoodie draft']);
    expect((await service.fetch('/admin/products')).status).toBe(401);
    expect(await namesIn('/products?q=draft&published=false&withHidden=true')).toEqual([]);
  });
});

it.each([
  ['sort=cheap', 'sort'],
  ['minPrice=-1', 'minPrice'],
  ['minPrice=9&maxPrice=8.5', 'minPrice'],
  ['maxPrice=1,5', 'maxPrice'],
  ['inStock=yes', 'inStock'],
  ['shop=abc', 'shop'],
  ['sku=', 'sku'],
  ['q=a&q=b', 'q'],
  ['q=%00', 'q'],
  [`q=${'x'.repeat(201)}`, 'q'],
])('refuses ?%s', async (query, field) => {
  const response = await service.fetch(`/products?${query}`);
  expect([response.status, await response.json()]).toMatchObject([400, { errors: [{ field }] }]);
});

it('sorts and filters each kind of list', async () => {
  const parent_id = await rows.category();
  const category_id = await rows.category({ parent_id });
  const { ids, path, shop } = await shopWith(
    { category_id, name: 'A', price: 30, popularity: 2, compare_at_price: 40 },
    { category_id, name: 'B', price: 9, popularity: null, stock: 0 },
    { category_id, name: 'C', price: 100, popularity: 7, sale_price: 20 },
    { category_id, name: 'D', price: 1, popularity: 5 },
    { category_id, name: 'Unlisted', price: 2, listed: false },
  );
  await rows.variant(String(ids[3]), { price: 50, stock: 0 });
  await rows.variant(String(ids[3]), { price: 60, stock: 1 });
  await afterTheBound();

  const expected = {
    '': 'ABCD',
    'q=&sort=&minPrice=': 'ABCD',
    'sort=price': 'BCAD',
    'sort=-price': 'DACB',
    'sort=newest': 'DCBA',
    'sort=popular': 'CDAB',
    'minPrice=20&maxPrice=30': 'AC',
    'inStock=true&sort=price': 'CAD',
    'inStock=false': 'B',
    'onSale=true&sort=popular': 'CA',
    'onSale=false&sort=-price&limit=1&page=2': 'B',
  };
  const lists = [
    `${path}?`,
    `/products?shop=${shop}&`,
    `/categories/${category_id}/products?`,
    `/categories/${parent_id}/products?descendants=true&`,
  ];
  for (const start of lists) {
    for (const [query, names] of Object.entries(expected))
      expect([start, query, (await namesIn(start + query)).join('')]).toEqual([start, query, names]);
  }
  expect((await service.fetch('/shops/424242/products')).status).toBe(404);
});

it('reloads a list for the changes that can alter it, and for no other', async () => {
  const category_id = await rows.category();
  const { ids, path } = await shopWith(
    { category_id, name: 'Oak spoon', price: 5, stock: 9 },
    { category_id, name: 'Oak fork', price: 6, stock: 9 },
  );
  const [spoon, fork] = ids as [string, string];
  const variant = await rows.variant(fork, { price: 6, stock: 3 });
  // Pages past the end hold no product, so only their list can make them miss.
  const queries = ['', 'q=oak', 'sort=price', 'sort=popular', 'inStock=true'];
  const reloadedBy = async (sql: string) => {
    await database.query(sql);
    await afterTheBound();
    const responses = await Promise.all(queries.map((query) => service.fetch(`${path}?page=2&${query}`)));
    return queries.filter((_, at) => responses[at]?.headers.get('cache-status')?.includes('miss'));
  };
  const ofProduct = (change: string) => reloadedBy(`UPDATE products SET ${change} WHERE id = ${spoon}`);
  const ofVariant = (change: string) =>
    reloadedBy(`UPDATE product_variants SET ${change} WHERE id = ${variant}`);
  await afterTheBound();
  await reloadedBy('SELECT');

  expect(await ofProduct('stock = 0')).toEqual(['inStock=true']);
  expect(await ofVariant('stock = 0')).toEqual(['inStock=true']);
  expect(await ofProduct('popularity = -1')).toEqual(['sort=popular']);
  expect(await ofVariant('sale_price = 1')).toEqual(['sort=price']);
  expect(await ofProduct(`name = 'Ash spoon'`)).toEqual(['q=oak']);
  expect(await Promise.all(queries.map((query) => idsIn(`${path}?${query}`)))).toEqual([
    [spoon, fork],
    [fork],
    [fork, spoon],
    [fork, spoon],
    [],
  ]);
  expect(await ofProduct('listed = false')).toEqual(queries);
});

it('orders and filters by the price that holds, across a sale’s start and end', async () => {
  const { ids, path } = await shopWith({ price: 10 }, { price: 20 });
  const [steady, reduced] = ids as [string, string];
  const [sale] = await database.query<{ start: Date; end: Date }>(
    `UPDATE products SET sale_price = 5, sale_starts_at = now() + interval '1s', sale_ends_at = now() + interval '2s'
     WHERE id = $1 RETURNING sale_starts_at AS start, sale_ends_at AS "end"`,
    [reduced],
  );
  const [start, end] = [Number(sale?.start), Number(sale?.end)];
  const phaseAt = (time: number) => Number(time >= start) + Number(time >= end);
  await afterTheBound();

  const views: [phase: number, seen: string[][]][] = [];
  // A slow machine may miss a phase, but can never see a wrong one.
  await eventually(async () => {
    const phase = phaseAt(Date.now() - 5);
    const seen = await Promise.all(
      ['sort=price', 'onSale=true', 'maxPrice=9'].map((query) => idsIn(`${path}?${query}`)),
    );
    if (phase === phaseAt(Date.now() + 5)) views.push([phase, seen]);
    return views.at(-1)?.[0] === 2;
  });
  for (const [phase, seen] of views)
    expect(seen).toEqual(
      phase === 1 ? [[reduced, steady], [reduced], [reduced]] : [[steady, reduced], [], []],
    );
});

describe('a list goes by what can be bought:', () => {
  const offersIn = async (path: string) =>
    (await list(path)).items.map(({ name, price, offer }) => `${name} ${offer?.price ?? price}`);
  /** Each card's text. */
  const cardsIn = async (query: string) =>
    Array.from(
      (await (await service.fetch(`/?${query}`)).text()).matchAll(/<a class="card"[^]*?<\/a>/g),
      ([card]) =>
        card
          .replaceAll(/<small.*<\/small>|<[^>]*>/g, '')
          .replaceAll(/\s+/g, ' ')
          .trim(),
    );

  it('all filters hold for one variant, whose price the order and the card use', async () => {
    const { ids, path, shop } = await shopWith({ name: 'Tee' }, { name: 'Rug' }, { name: 'Cap', price: 15 });
    const [tee, rug] = ids as [string, string];
    await rows.variant(tee, { price: 10, stock: 0, compare_at_price: 20 });
    const large = await rows.variant(tee, { price: 20 });
    for (const price of [100, 200, 300]) await rows.variant(rug, { price });
    await afterTheBound();

    const expected = {
      'sort=price': ['Tee 10', 'Cap 15', 'Rug 100'],
      'inStock=true&maxPrice=12': [],
      'inStock=true&onSale=true': [],
      'inStock=true&sort=price': ['Cap 15', 'Tee 20', 'Rug 100'],
      'minPrice=150&maxPrice=250': ['Rug 200'],
      'minPrice=101&maxPrice=199': [],
      'minPrice=12&sort=-price': ['Rug 100', 'Tee 20', 'Cap 15'],
      'minPrice=150&sort=popular': ['Rug 200'],
      'q=rug&minPrice=101': ['Rug 200'],
    };
    for (const [query, offers] of Object.entries(expected))
      expect([query, await offersIn(`${path}?${query}`)]).toEqual([query, offers]);
    expect(await cardsIn(`shop=${shop}&inStock=true&sort=price`)).toEqual([
      'Cap $15.00',
      'Tee $20.00',
      'Rug From $100.00',
    ]);
    expect(await cardsIn(`shop=${shop}&maxPrice=12`)).toEqual(['Sold out Tee $10.00 $20.00']);
    expect(await (await service.fetch(`/?shop=${shop}&inStock=true`)).text()).toContain(
      `/p/${tee}?variant=${large}"`,
    );
  });

  it('a group goes by its members, wherever they are and however they change', async () => {
    const category_id = await rows.category();
    const { ids: member_ids } = await shopWith(
      { price: 45, stock: 0 },
      { price: 60, stock: 0, listed: false },
    );
    await shopWith({ category_id, name: 'Set', price: 0, member_ids });
    const seenAfter = async (change: string) => {
      await database.query(`UPDATE products SET ${change} WHERE id = ${member_ids[1]}`);
      await afterTheBound();
      const queries = ['maxPrice=20', 'maxPrice=50', 'inStock=true'];
      return Promise.all(
        queries.map(async (query) => (await offersIn(`/categories/${category_id}/products?${query}`)).join()),
      );
    };

    expect(await seenAfter('stock = 0')).toEqual(['', 'Set 45', '']);
    expect(await seenAfter('stock = 1')).toEqual(['', 'Set 45', 'Set 60']);
    expect(await cardsIn(`category=${category_id}&inStock=true`)).toEqual(['Set From $60.00']);
    expect(await seenAfter('price = 5')).toEqual(['Set 5', 'Set 5', 'Set 5']);
    expect(await seenAfter('published = false')).toEqual(['', 'Set 45', '']);
  });
});

it('lists a product in each of its categories, once, and keeps those lists fresh', async () => {
  const [gifts, kitchen] = [await rows.category({ name: 'Presents' }), await rows.category()];
  const [mugs, cups] = [
    await rows.category({ parent_id: kitchen }),
    await rows.category({ parent_id: kitchen }),
  ];
  const { ids } = await shopWith(
    { name: 'Mug', category_id: mugs, price: 5 },
    { name: 'Cup', category_id: cups, price: 7 },
  );
  const [mug, cup] = ids as [string, string];
  const paths = [
    `${gifts}/products?`,
    `${gifts}/products?sort=price`,
    `${gifts}/products?sort=popular&maxPrice=8`,
    `${kitchen}/products?descendants=true`,
  ];
  const seen = async () => {
    await afterTheBound();
    const pages = await Promise.all(paths.map((path) => list(`/categories/${path}`)));
    const isInMenu = (await (await service.fetch('/')).text()).includes('Presents');
    return [
      ...pages.map(({ items, total }) => `${items.map(({ name }) => name).join(' ')} ${total}`),
      isInMenu,
    ];
  };
  const patch = (id: string, change: object) => service.admin('PATCH', `/admin/products/${id}`, change);
  expect(await seen()).toEqual([' 0', ' 0', ' 0', 'Mug Cup 2', false]);

  await patch(mug, { otherCategoryIds: [gifts, cups] });
  await patch(cup, { otherCategoryIds: [gifts] });
  expect(await seen()).toEqual(['Mug Cup 2', 'Mug Cup 2', 'Mug Cup 2', 'Mug Cup 2', true]);
  expect(await namesIn('/products?q=presents+mug')).toEqual(['Mug']);
  await patch(mug, { price: 9 });
  expect(await seen()).toEqual(['Mug Cup 2', 'Cup Mug 2', 'Cup 1', 'Mug Cup 2', true]);
  await database.query(`UPDATE products SET listed = false WHERE id IN (${ids.join()})`);
  expect(await seen()).toEqual([' 0', ' 0', ' 0', ' 0', false]);
  await patch(mug, { listed: true });
  expect(await seen()).toEqual(['Mug 1', 'Mug 1', ' 0', 'Mug 1', true]);

  for (const [change, field] of [
    [{ otherCategoryIds: [gifts, '424242'] }, 'otherCategoryIds.1'],
    [{ categoryId: null }, 'categoryId'],
  ] as const)
    expect(await (await patch(mug, change)).json()).toMatchObject({ status: 400, errors: [{ field }] });

  await service.admin('DELETE', `/admin/categories/${mugs}`);
  expect(await (await service.fetch(`/products/${mug}`)).json()).toMatchObject({
    category: { id: gifts },
    otherCategoryIds: [cups],
  });
});

it('finds a product that is for search only, and shows it in no other list', async () => {
  const { path } = await shopWith({ name: 'Spare gasket', sku: 'G-1', search_only: true }, { name: 'Press' });
  await afterTheBound();

  for (const query of ['', 'sort=popular', 'sort=price', 'inStock=true'])
    expect(await list(`${path}?${query}`)).toMatchObject({ items: [{ name: 'Press' }], total: 1 });
  for (const query of ['q=gasket', 'q=gasket&sort=popular&inStock=true', 'sku=G-1'])
    expect(await namesIn(`${path}?${query}`)).toEqual(['Spare gasket']);
});

it('searches by the present names of categories and shops, and by present tags and options', async () => {
  const [top, other] = [await rows.category({ name: 'Outdoors' }), await rows.category({ name: 'Sailing' })];
  const category_id = await rows.category({ name: 'Stoves', parent_id: top });
  const { ids, shop } = await shopWith({ name: 'Burner', category_id });
  const variant = await rows.variant(String(ids[0]));
  const changes = {
    camping: `UPDATE categories SET name = 'Camping' WHERE id = ${top}`,
    sailing: `UPDATE categories SET parent_id = ${other} WHERE id = ${category_id}`,
    fjell: `UPDATE shops SET name = 'Fjell' WHERE id = ${shop}`,
    ultralight: `UPDATE products SET tags = '{ultralight}' WHERE id = ${ids[0]}`,
    titanium: `UPDATE product_variants SET options = '{"Metal": "Titanium"}' WHERE id = ${variant}`,
  };
  await afterTheBound();
  expect(await namesIn('/products?q=outdoors')).toEqual(['Burner']);

  for (const [q, sql] of Object.entries(changes)) {
    const before = await namesIn(`/products?q=${q}`);
    await database.query(sql);
    await afterTheBound();
    expect([q, before, await namesIn(`/products?q=${q}`)]).toEqual([q, [], ['Burner']]);
  }
  expect(await namesIn('/products?q=outdoors')).toEqual([]);
});

it('says when it has corrected a word, never to a draft’s, and stops once a product has the word', async () => {
  const { path } = await shopWith({ name: 'Samovar' }, { name: 'Zeppelin', published: false });
  await afterTheBound();

  expect(await list(`${path}?q=samovor`)).toMatchObject({ total: 1, correctedQuery: 'samovar' });
  expect(await (await service.fetch('/?q=<samovor>')).text()).toContain(
    'Nothing matches “&lt;samovor&gt;”. Showing results for “&lt;samovar&gt;” instead.',
  );
  expect(await list('/products?q=zepelin')).toEqual({ items: [], page: 1, limit: 24, total: 0 });

  await shopWith({ name: 'Samovor' });
  await afterTheBound();
  expect(await list(`${path}?q=samovor`)).toEqual({ items: [], page: 1, limit: 24, total: 0 });
});

it('keeps a category that holds only drafts from the public, until one is published', async () => {
  const top = await rows.category({ name: 'Kitchen' });
  const secret = await rows.category({ name: 'Secret', parent_id: top });
  const inner = await rows.category({ name: 'Inner', parent_id: secret });
  const empty = await rows.category({ name: 'Empty', parent_id: top });
  const { ids } = await shopWith({ category_id: top }, { category_id: inner, published: false });
  const ours = (found: string[]) => found.filter((id) => [top, secret, inner, empty].includes(id));
  const seenAfter = async (sql: string) => {
    await database.query(sql);
    await afterTheBound();
    const responses = await Promise.all(
      [`/categories/${top}`, `/categories/${inner}`, `/?category=${secret}`].map((path) =>
        service.fetch(path),
      ),
    );
    const { children = [] } = (await responses[0]!.json()) as { children?: { id: string }[] };
    const listed = ours(await idsIn('/categories?limit=100'));
    return [listed, children.map(({ id }) => id), responses.map(({ status }) => status)];
  };
  const publish = (at: number, value: boolean) =>
    `UPDATE products SET published = ${value} WHERE id = ${ids[at]}`;

  expect(await seenAfter('SELECT')).toEqual([[top, empty], [empty], [200, 404, 404]]);
  const etag = String((await service.fetch(`/categories/${top}`)).headers.get('etag'));
  const renamed = await service.fetch(`/admin/categories/${top}`, {
    method: 'PATCH',
    headers: { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': 'application/json', 'if-match': etag },
    body: '{ "name": "Home" }',
  });
  expect(renamed.status).toBe(200);
  const all = (await (await service.admin('GET', '/admin/categories?limit=100')).json()) as Page;
  expect(ours(all.items.map(({ id }) => id))).toEqual([top, empty, secret, inner]);
  expect((await service.fetch('/admin/categories')).status).toBe(401);

  expect(await seenAfter(publish(0, false))).toEqual([[], [], [404, 404, 404]]);
  expect(await seenAfter(publish(1, true))).toEqual([
    [top, empty, secret, inner],
    [empty, secret],
    [200, 200, 200],
  ]);
  await shopWith({ category_id: inner });
  await afterTheBound();
  expect((await service.fetch('/categories?limit=100')).headers.get('cache-status')).toContain('hit');
});

it('reloads the categories when the only product of one moves or hides, and not when it sells', async () => {
  const [category_id, other] = [await rows.category(), await rows.category()];
  const { ids } = await shopWith({ category_id, stock: 9 });
  const isReloadedBy = async (change: string) => {
    await database.query(`UPDATE products SET ${change} WHERE id = ${ids[0]}`);
    await afterTheBound();
    return (await service.fetch('/categories')).headers.get('cache-status')?.includes('miss');
  };
  await isReloadedBy('stock = 8');

  for (const change of ['stock = 7', 'stock = 0', 'price = 3', `name = 'Ladle'`])
    expect([change, await isReloadedBy(change)]).toEqual([change, false]);
  for (const change of ['listed = false', 'listed = true', `category_id = ${other}`, 'category_id = NULL'])
    expect([change, await isReloadedBy(change)]).toEqual([change, true]);
});

it('describes each field of the cache routes’ answers', async () => {
  const { paths } = (await (await service.fetch('/docs-json')).json()) as { paths: object };
  for (const route of ['/admin/status', '/admin/doctor', '/admin/caches/{cache}/explain']) {
    const answer = await (await service.admin('GET', `${route.replace('{cache}', 'product')}?key=1`)).json();
    const { schema } = paths[route].get.responses[200].content['application/json'];
    expect(Object.keys(schema.properties)).toEqual(expect.arrayContaining(Object.keys(answer as object)));
    expect(z.fromJSONSchema(schema).safeParse(answer).error).toBeUndefined();
  }
});

describe('a long list', () => {
  /** 12,000 lamps, of which the last 50 have the word in their name. Before them in every order come 17,000 others. */
  beforeAll(async () => {
    await database.query('TRUNCATE products CASCADE');
    await database.query(
      `INSERT INTO products (id, shop_id, name, description, price, popularity)
       SELECT id, $1, CASE WHEN id > 28950 THEN 'Lamp' ELSE 'Thing' END, CASE WHEN id > 17000 THEN 'lamp' END, id, -id
       FROM generate_series(1, 29000) id`,
      [await rows.shop()],
    );
    await database.query('ANALYZE');
    await afterTheBound();
  });

  it('has an exact total and pages to its end, in any order', async () => {
    expect(await list('/products?sort=price&limit=1')).toEqual({
      items: [expect.anything()],
      page: 1,
      limit: 1,
      total: 29_000,
    });
    for (const sort of ['', 'price', 'popular']) {
      expect(await idsIn(`/products?sort=${sort}&limit=100&page=145`)).toEqual(idsFrom(14_401, 14_500));
      expect(await idsIn(`/products?sort=${sort}&limit=70&page=415`)).toEqual(idsFrom(28_981, 29_000));
    }
    expect(await idsIn('/products?sort=newest&limit=2&page=14500')).toEqual(['2', '1']);
  });

  it('ends at 10,000 matches and says so, yet begins with the right ones', async () => {
    expect(await list('/products?q=lamp')).toMatchObject({ total: 10_000, totalCapped: true });
    expect(await idsIn('/products?q=lamp&limit=100')).toEqual([
      ...idsFrom(28_951, 29_000),
      ...idsFrom(17_001, 17_050),
    ]);
    expect(await idsIn('/products?q=lamp&limit=100&page=100')).toEqual(idsFrom(26_851, 26_950));
    expect(await idsIn('/products?q=lamp&limit=100&page=101')).toEqual([]);
    for (const sort of ['price', 'popular'])
      expect(await idsIn(`/products?q=lamp&sort=${sort}&limit=3`)).toEqual(idsFrom(17_001, 17_003));
    expect(await idsIn('/products?q=lamp&sort=-price&inStock=true&limit=2')).toEqual(['29000', '28999']);
    expect(await list('/products?maxPrice=10000&limit=1')).not.toHaveProperty('totalCapped');
  });

  it('gives the same deep page whichever way it is found', async () => {
    const page = (query: string) => idsIn(`/products?${query}&limit=100&page=90`);
    for (const query of ['q=lamp&sort=price', 'q=lamp&sort=popular', 'minPrice=17001&sort=popular'])
      expect([query, await page(query)]).toEqual([query, idsFrom(25_901, 26_000)]);
    expect(await page('q=thing&minPrice=101&sort=popular')).toEqual(idsFrom(9_001, 9_100));
    expect(await page('q=lamp&sort=newest')).toEqual(idsFrom(20_001, 20_100).reverse());
  });
});
