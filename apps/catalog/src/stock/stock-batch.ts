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
    SELECT p.id AS "productId", member.*
    FROM (
      SELECT id, sku FROM products WHERE id = ANY($1::bigint[] || ARRAY(
        SELECT product_id FROM product_variants WHERE id = ANY($2::bigint[])
        UNION ALL SELECT id FROM unnest($3::text[]) wanted, products WHERE ${hasSku('products', 'wanted')}
        UNION ALL SELECT product_id FROM unnest($3::text[]) wanted, product_variants v WHERE ${hasSku('v', 'wanted')}
      )) ORDER BY id
    ) p
    LEFT JOIN LATERAL (SELECT id, stock FROM products WHERE id = p.id ${lock}) product ON true
    CROSS JOIN LATERAL (
      SELECT NULL::bigint AS "variantId", p.sku, product.stock, product.id IS NOT NULL AS "isLocked"
      UNION ALL
      SELECT v.id, v.sku, variant.stock, variant.id IS NOT NULL
      FROM product_variants v LEFT JOIN LATERAL (
        SELECT id, stock FROM product_variants WHERE id = v.id AND product.id IS NOT NULL ${lock}
      ) variant ON true
      WHERE v.product_id = p.id
    ) member
    ORDER BY "variantId" NULLS FIRST`;
}

const LOCK_SQL = { skip: lockSql('skip'), wait: lockSql('wait') };

const RECEIPTS_SQL =
  'SELECT idempotency_key, digest, outcome FROM stock_receipts WHERE idempotency_key = ANY($1)';

const writeCountsSql = (table: string) => `
  UPDATE ${table} t SET stock = counted.stock
  FROM unnest($1::bigint[], $2::int[]) counted(id, stock) WHERE t.id = counted.id`;

const WRITE_RECEIPTS_SQL = `
  INSERT INTO stock_receipts (idempotency_key, digest, outcome)
  SELECT * FROM json_to_recordset($1) AS receipt(idempotency_key text, digest text, outcome json)`;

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
  const ledger = new Ledger(await manager.query<StockRow[]>(LOCK_SQL[locking], names));

  // After the locks: a repeat needs the same rows as its original, which has therefore committed by now.
  const keys = distinct(orders.map(({ idempotencyKey }) => idempotencyKey));
  const stored = keys.length > 0 ? await manager.query<Receipt[]>(RECEIPTS_SQL, [keys]) : [];
  const receipts = new Map(stored.map((receipt) => [receipt.idempotency_key, receipt]));

  const results = orders.map((order) => settle(order, ledger, receipts));

  await writeCounts(manager, [...ledger.changed]);
  const issued = [...receipts.values()].slice(stored.length);
  if (issued.length > 0) await manager.query(WRITE_RECEIPTS_SQL, [JSON.stringify(issued)]);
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

async function writeCounts(manager: EntityManager, rows: readonly StockRow[]): Promise<void> {
  const tables = {
    products: rows.filter(({ variantId }) => variantId === null),
    product_variants: rows.filter(({ variantId }) => variantId !== null),
  };
  for (const [table, counts] of Object.entries(tables)) {
    const ids = counts.map(({ productId, variantId }) => variantId ?? productId);
    if (ids.length > 0) await manager.query(writeCountsSql(table), [ids, counts.map(({ stock }) => stock)]);
  }
}

const digestOf = (changes: readonly StockChange[]) => hash('sha256', JSON.stringify(changes), 'base64url');

const distinct = (values: (string | undefined)[]) => [
  ...new Set(values.filter((value) => value !== undefined)),
];
