import type { ClientBase } from 'pg';
import { idsFrom } from '../../support/catalog.js';
import type { States } from './ledger.js';

// The rows under test. A product's or a variant's stock, and a shop's name, hold the serial of their last write.

const SHOPS = 20;
/** So many products share two categories, and either fits on one page. */
const GROUP = 80;

export const PRODUCT_IDS = idsFrom(1, 5 * GROUP);
export const CATEGORY_IDS = idsFrom(1, 10);
export const SHOP_IDS = idsFrom(1, SHOPS);
/** Odd products have a variant with their own id, and are never deleted. */
export const hasVariant = (id: string) => Number(id) % 2 === 1;
export const shopOf = (id: string) => String((Number(id) % SHOPS) + 1);

export function categoriesOf(id: string): string[] {
  const group = Math.ceil(Number(id) / GROUP);
  return idsFrom(2 * group - 1, 2 * group);
}

export function candidatesFor(categoryId: string): string[] {
  const group = Math.ceil(Number(categoryId) / 2);
  return PRODUCT_IDS.slice((group - 1) * GROUP, group * GROUP);
}

/** Nobody reads these. They give the warm-ups work, and take a bulk update past what is logged key by key. */
export const FILLER = 'id > 100000';

/** Every tenth product is left for the writers to insert, so the existence filter starts without it. */
export const SEED_SQL = `
  INSERT INTO shops (id, name) SELECT generate_series(1, ${SHOPS}), '0';
  INSERT INTO categories (id, name) SELECT generate_series(1, ${CATEGORY_IDS.length}), 'Pans';
  INSERT INTO products (id, shop_id, category_id, name, price, stock)
    SELECT id, id % ${SHOPS} + 1, 2 * ceil(id / ${GROUP}.0), 'Pan', 10, 0
    FROM generate_series(1, ${PRODUCT_IDS.length}) id WHERE id % 10 <> 0;
  INSERT INTO product_variants (id, product_id, price, stock) SELECT id, id, 10, 0 FROM products WHERE id % 2 = 1;
  -- With one variant that is not counted, a product shows its own stock and not their total.
  INSERT INTO product_variants (id, product_id, price) SELECT id + 1000000, id, 10 FROM products WHERE id % 2 = 1;
  INSERT INTO products (id, shop_id, name, price) SELECT generate_series(100001, 110100), 1, 'Filler', 10;
  ANALYZE`;

/** What to select or return from each table, for `statesFrom`. */
export const STATE = {
  product: `'product ' || id AS row, stock AS serial, category_id AS "categoryId", published AS "isVisible"`,
  variant: `'variant ' || id AS row, stock AS serial, true AS "isVisible"`,
  shop: `'shop ' || id AS row, name::int AS serial, true AS "isVisible"`,
  deletedProduct: `'product ' || id AS row, false AS "isVisible"`,
};

export async function statesFrom(client: ClientBase, sql: string, values?: unknown[]): Promise<States> {
  const { rows } = await client.query(sql, values);
  return new Map(rows.map(({ row, isVisible, ...state }) => [row, isVisible ? state : undefined]));
}

export async function allStates(client: ClientBase): Promise<States> {
  return new Map([
    ...PRODUCT_IDS.map((id) => [`product ${id}`, undefined] as const),
    ...(await statesFrom(client, `SELECT ${STATE.product} FROM products WHERE NOT ${FILLER}`)),
    ...(await statesFrom(client, `SELECT ${STATE.variant} FROM product_variants WHERE stock IS NOT NULL`)),
    ...(await statesFrom(client, `SELECT ${STATE.shop} FROM shops`)),
  ]);
}
