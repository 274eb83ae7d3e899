// The catalog's products and lists by way of cached methods, as one instance on each of PORTS.
import { createServer } from 'node:http';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { CachedMethod, PreheatModule, UnavailableError } from 'nestjs-preheat';

const { DATABASE_URL, FEED_DATABASE_URL, REDIS_URL, PORTS = '' } = process.env;
const TUNING = {
  ttl: '4s',
  warmup: { blocking: 50, detectHot: { window: '5s', threshold: 5 } },
  refresh: { onHit: true, tiers: [{ name: 'S', size: 20, every: '500ms' }] },
} as const;

const PRODUCTS = `
  SELECT p.id, p.stock, p.shop_id, s.name AS shop_name,
    ARRAY(SELECT json_build_object('stock', v.stock) FROM product_variants v WHERE v.product_id = p.id) AS variants
  FROM products p JOIN shops s ON s.id = p.shop_id WHERE p.published`;

class Catalog {
  /** How many products and lists have been asked of Postgres. */
  loads = 0;

  constructor(private readonly pool: pg.Pool) {}

  @CachedMethod(TUNING)
  async product(id: string) {
    this.loads++;
    const sql = `SELECT p.id, p.stock, p.shop_id, v.stock AS variant_stock
      FROM products p LEFT JOIN product_variants v ON v.product_id = p.id WHERE p.id = $1 AND p.published`;
    const [row] = (await this.pool.query(sql, [id])).rows;
    return row && { ...row, variants: [{ stock: row.variant_stock }], shop: await this.shop(row.shop_id) };
  }

  @CachedMethod(TUNING)
  async list({ categoryId }: { categoryId: string }) {
    this.loads++;
    const { rows } = await this.pool.query(`${PRODUCTS} AND p.category_id = $1 ORDER BY p.id`, [categoryId]);
    return {
      items: rows.map((row) => ({ ...row, shop: { id: row.shop_id, name: row.shop_name } })),
      total: rows.length,
    };
  }

  @CachedMethod()
  async shop(id: string) {
    return (await this.pool.query('SELECT id, name FROM shops WHERE id = $1', [id])).rows[0];
  }
}

async function serve(port: number): Promise<void> {
  const pool = new pg.Pool({ connectionString: DATABASE_URL, connectionTimeoutMillis: 5_000 }).on(
    'error',
    () => {},
  );
  const catalog = new Catalog(pool);
  const options = {
    pool,
    redis: REDIS_URL,
    memory: '16mb',
    feed: { url: FEED_DATABASE_URL, retention: '2s' },
  } as const;
  @Module({ imports: [PreheatModule.forRoot(options)], providers: [{ provide: Catalog, useValue: catalog }] })
  class MethodModule {}
  await NestFactory.createApplicationContext(MethodModule, { logger: ['warn', 'error'] });

  createServer((request, response) => {
    const [, kind, id = ''] = request.url?.split('/') ?? [];
    const { loads } = catalog;
    const send = (status: number, body: unknown) => {
      const detail = catalog.loads === loads ? 'methodCache' : 'methodLoad';
      response
        .writeHead(status, { 'cache-status': `detail=${detail}`, 'retry-after': '1' })
        .end(JSON.stringify(body));
    };
    (kind === 'categories' ? catalog.list({ categoryId: id }) : catalog.product(id)).then(
      (body) => send(body ? 200 : 404, body ?? {}),
      (error: unknown) => send(error instanceof UnavailableError ? 503 : 500, { error: String(error) }),
    );
  }).listen(port, '127.0.0.1');
}

for (const port of PORTS.split(',')) await serve(Number(port));
