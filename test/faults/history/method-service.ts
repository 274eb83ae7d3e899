// The catalog's products and lists, by way of cached methods on each of METHOD_PORTS, and of exact queries on EXACT_PORTS.
import { createServer } from 'node:http';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { CachedMethod, isOutage, PreheatModule } from 'nestjs-preheat';

const { DATABASE_URL, FEED_DATABASE_URL, REDIS_URL, METHOD_PORTS = '', EXACT_PORTS = '' } = process.env;
/** The library sets no deadline on an application's queries, so a black hole would hold them for good. */
const DEADLINES = { connectionTimeoutMillis: 5_000, query_timeout: 3_000 };

const PRODUCTS = `
  SELECT p.id, p.stock, json_build_object('id', s.id::text, 'name', s.name) AS shop,
    ARRAY(SELECT json_build_object('stock', v.stock) FROM product_variants v WHERE v.product_id = p.id ORDER BY v.id) AS variants
  FROM products p JOIN shops s ON s.id = p.shop_id WHERE p.published`;

/** With no decorator. */
class Catalog {
  constructor(private readonly pool: pg.Pool) {}

  async product(id: string) {
    const sql = `SELECT p.id, p.stock, p.shop_id, v.stock AS variant_stock
      FROM products p LEFT JOIN product_variants v ON v.product_id = p.id WHERE p.id = $1 AND p.published
      ORDER BY v.id`;
    const [row] = (await this.pool.query(sql, [id])).rows;
    return row && { ...row, variants: [{ stock: row.variant_stock }], shop: await this.shop(row.shop_id) };
  }

  async shop(id: string) {
    return (await this.pool.query('SELECT id, name FROM shops WHERE id = $1', [id])).rows[0];
  }

  async list(categoryId: string) {
    const { rows } = await this.pool.query(`${PRODUCTS} AND p.category_id = $1 ORDER BY p.id`, [categoryId]);
    return { items: rows, total: rows.length };
  }

  /** A statement for each id, all at once, so that they share polls and loads. */
  async batch(ids: string[]) {
    const found = await Promise.all(
      ids.map(async (id) => (await this.pool.query(`${PRODUCTS} AND p.id = $1`, [id])).rows[0]),
    );
    return { items: found.filter(Boolean), missing: ids.filter((_, at) => !found[at]) };
  }
}

/** Both forms of the decorator, each also inside the other. */
class CachedCatalog extends Catalog {
  @CachedMethod({ ttl: '4s' })
  override product(id: string) {
    return super.product(id);
  }

  @CachedMethod()
  override shop(id: string) {
    return super.shop(id);
  }

  @CachedMethod()
  override list(categoryId: string) {
    return Number(categoryId) % 2 ? super.list(categoryId) : this.keptList(categoryId);
  }

  @CachedMethod({ ttl: '4s' })
  keptList(categoryId: string) {
    return super.list(categoryId);
  }

  @CachedMethod()
  override batch(ids: string[]) {
    return super.batch(ids);
  }
}

async function serve(port: string, kind: 'method' | 'exact'): Promise<void> {
  /** How many of the application's statements have gone to Postgres. */
  let sent = 0;
  const pool = new pg.Pool({ connectionString: DATABASE_URL, ...DEADLINES }).on('error', () => {});
  pool.on('connect', (client) => {
    const query = client.query.bind(client) as (
      config: string | pg.QueryConfig,
      ...rest: unknown[]
    ) => unknown;
    const counted: typeof query = (config, ...rest) => {
      if (/FROM (products|shops)/.test(typeof config === 'string' ? config : config.text)) sent++;
      return query(config, ...rest);
    };
    Object.assign(client, { query: counted });
  });
  const catalog = kind === 'exact' ? new Catalog(pool) : new CachedCatalog(pool);
  const options = {
    pool,
    queries: kind === 'exact',
    redis: REDIS_URL,
    memory: '16mb',
    feed: { url: FEED_DATABASE_URL, retention: '2s' },
    caches: { queries: { ttl: '4s', refresh: { onHit: true } } },
  } as const;
  @Module({ imports: [PreheatModule.forRoot(options)], providers: [{ provide: Catalog, useValue: catalog }] })
  class MethodModule {}
  await NestFactory.createApplicationContext(MethodModule, { logger: ['warn', 'error'] });

  const answer = ({ pathname, searchParams }: URL) => {
    const [, resource, id] = pathname.split('/');
    if (id === undefined) return catalog.batch(searchParams.get('ids')?.split(',') ?? []);
    return resource === 'categories' ? catalog.list(id) : catalog.product(id);
  };
  createServer((request, response) => {
    const sentBefore = sent;
    const send = (status: number, body: unknown) => {
      const detail = kind + (sent === sentBefore ? 'Hit' : 'Miss');
      response
        .writeHead(status, { 'cache-status': `detail=${detail}`, 'retry-after': '1' })
        .end(JSON.stringify(body));
    };
    answer(new URL(request.url ?? '', 'http://127.0.0.1')).then(
      (body) => send(body ? 200 : 404, body ?? {}),
      (error: unknown) => send(isOutage(error) ? 503 : 500, { error: String(error) }),
    );
  }).listen(Number(port), '127.0.0.1');
}

for (const port of METHOD_PORTS.split(',')) await serve(port, 'method');
for (const port of EXACT_PORTS.split(',')) await serve(port, 'exact');
