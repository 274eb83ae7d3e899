import { hash } from 'node:crypto';
import type { EntityManager } from 'typeorm';
import { ReusedKeyError } from '../http/faults.js';
import { hasSku } from '../products/terms.sql.js';
import { Ledger, type Outcome, type StockRow } from './ledger.js';
import type { StockChange } from './stock.schemas.js';

export interface Order {
  changes: readonly StockChange[];
  idempotencyKey: string | undefined;
}

/** What to do about rows that another transaction holds. */
export type Locking = 'skip' | 'wait';

/** An error is the caller's own fault. `blocked` is for an order that needs a row that was skipped. */
export type Result = Outcome | Error | 'blocked';

interface Receipt {
  idempotency_key: string;
  digest: string;
  outcome: Outcome;
}

/** Locks each product that is named, and then its variants: in the order of their ids, and as the admin routes do. */
function lockSql(locking: Locking): string {
  const lock = `FOR NO KEY UPDATE ${locking === 'skip' ? 'SKIP LOCKED' : ''}`;
  return `
    SELECT p.id::text AS "productId", member.*
    FROM (
      SELECT id, sku FROM products WHERE id = ANY($1::bigint[] || ARRAY(
        SELECT product_id FROM product_variants WHERE id = ANY($2::bigint[])
        UNION ALL SELECT id FROM unnest($3::text[]) wanted, products WHERE ${hasSku('products', 'wanted')}
        UNION ALL SELECT product_id FROM unnest($3::text[]) wanted, product_variants v WHERE ${hasSku('v', 'wanted')}
      )) ORDER BY id
    ) p
    LEFT JOIN LATERAL (SELECT id, stock, sold_out FROM products WHERE id = p.id ${lock}) product ON true
    CROSS JOIN LATERAL (
      SELECT NULL AS "variantId", p.sku, product.stock, product.sold_out AS "isSoldOut",
        product.id IS NOT NULL AS "isLocked"
      UNION ALL
      SELECT v.id::text, v.sku, variant.stock, product.sold_out OR variant.sold_out, variant.id IS NOT NULL
      FROM product_variants v LEFT JOIN LATERAL (
        SELECT id, stock, sold_out FROM product_variants WHERE id = v.id AND product.id IS NOT NULL ${lock}
      ) variant ON true
      WHERE v.product_id = p.id
    ) member
    ORDER BY "variantId" NULLS FIRST`;
}

/** A receipt that is committed during the wait for a lock is missed here. Storing it again then fails the batch. */
const readSql = (locking: Locking) => `
  SELECT to_json(ARRAY(SELECT locked FROM (${lockSql(locking)}) locked)) AS rows,
    to_json(ARRAY(SELECT receipt FROM stock_receipts receipt WHERE idempotency_key = ANY($4))) AS stored`;

const READ_SQL = { skip: readSql('skip'), wait: readSql('wait') };

const WRITE_SQL = `
  WITH counted AS (
    SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::int[]) counted(product_id, variant_id, stock)
  ), variants AS (
    UPDATE product_variants SET stock = counted.stock FROM counted WHERE id = counted.variant_id
  ), own AS (
    UPDATE products SET stock = counted.stock FROM counted WHERE id = counted.product_id AND variant_id IS NULL
  )
  INSERT INTO stock_receipts (idempotency_key, digest, outcome)
  SELECT * FROM json_to_recordset($4) AS receipt(idempotency_key text, digest text, outcome json)`;

/** Applies many orders within the manager's transaction, and gives the result of each. */
export async function applyOrders(
  manager: EntityManager,
  orders: readonly Order[],
  locking: Locking,
): Promise<Result[]> {
  const all = orders.flatMap(({ changes }) => changes);
  const names = (['productId', 'variantId', 'sku'] as const).map((field) =>
    distinct(all.map((change) => change[field])),
  );
  const keys = distinct(orders.map(({ idempotencyKey }) => idempotencyKey));
  const [{ rows, stored }] = await manager.query<[{ rows: StockRow[]; stored: Receipt[] }]>(
    READ_SQL[locking],
    [...names, keys],
  );

  const ledger = new Ledger(rows);
  const receipts = new Map(stored.map((receipt) => [receipt.idempotency_key, receipt]));

  const results = orders.map((order) => settle(order, ledger, receipts));

  const changed = [...ledger.changed];
  const issued = [...receipts.values()].slice(stored.length);
  if (changed.length + issued.length > 0) {
    const columns = (['productId', 'variantId', 'stock'] as const).map((field) =>
      changed.map((row) => row[field]),
    );
    await manager.query(WRITE_SQL, [...columns, JSON.stringify(issued)]);
  }
  return results;
}

function settle({ changes, idempotencyKey }: Order, ledger: Ledger, receipts: Map<string, Receipt>): Result {
  const receipt = idempotencyKey === undefined ? undefined : receipts.get(idempotencyKey);
  if (receipt) return receipt.digest === digestOf(changes) ? receipt.outcome : new ReusedKeyError();
  if (ledger.isBlocked(changes)) return 'blocked';
  try {
    const outcome = ledger.apply(changes);
    if (idempotencyKey !== undefined) {
      receipts.set(idempotencyKey, { idempotency_key: idempotencyKey, digest: digestOf(changes), outcome });
    }
    return outcome;
  } catch (error) {
    return error as Error;
  }
}

const digestOf = (changes: readonly StockChange[]) => hash('sha256', JSON.stringify(changes), 'base64url');

const distinct = (values: (string | undefined)[]) => [
  ...new Set(values.filter((value) => value !== undefined)),
];
