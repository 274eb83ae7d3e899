import { type FieldFault, InvalidInputError } from '../http/faults.js';
import { MAX_STOCK } from '../products/terms.sql.js';
import type { StockChange, StockCount } from './stock.schemas.js';

/** A product, or one of its variants. */
export interface StockRow extends StockCount {
  isSoldOut: boolean;
  /** False if another transaction holds the row, whose stock is then unknown. */
  isLocked: boolean;
}

/** The new counts, or why nothing changed. */
export type Outcome = { items: StockCount[] } | { shortages: FieldFault[] };

/** Applies requests to the stock of locked rows, one request after another and each as a whole. It does no I/O. */
export class Ledger {
  /** The rows that are to be written back. */
  readonly changed = new Set<StockRow>();
  /** Each product's own row, and then its variants. */
  private readonly byProduct = new Map<string, [StockRow, ...StockRow[]]>();
  private readonly byVariant = new Map<string | null, StockRow>();
  private readonly bySku = new Map<string | null, StockRow[]>();

  /** A product's row comes before those of its variants. */
  constructor(rows: readonly StockRow[]) {
    for (const row of rows) {
      if (row.variantId === null) this.byProduct.set(row.productId, [row]);
      else this.byProduct.get(row.productId)?.push(row);
      this.byVariant.set(row.variantId, row);
      if (!this.bySku.get(row.sku)?.push(row)) this.bySku.set(row.sku, [row]);
    }
  }

  isBlocked(changes: readonly StockChange[]): boolean {
    return changes.some((change) =>
      this.named(change).some((row) => this.familyOf(row).some(({ isLocked }) => !isLocked)),
    );
  }

  /** Throws, and changes nothing, if a change does not name exactly one count. */
  apply(changes: readonly StockChange[]): Outcome {
    const lines = changes.map((change, index) => ({ ...this.resolve(change, index), by: change.by }));
    const totals = new Map<StockRow, number>();
    for (const { counter, by } of lines) totals.set(counter, (totals.get(counter) ?? 0) + by);

    const shortages = lines.flatMap(({ row, counter }, index) => {
      const by = totals.get(counter) ?? 0;
      if (by < 0 && (row.isSoldOut || counter.isSoldOut))
        return { field: `changes.${index}`, message: `${describe(row)} is marked as sold out` };
      if (counter.stock === null) return [];
      if (counter.stock + by > MAX_STOCK) throw fault(index, 'by', `would raise the stock past ${MAX_STOCK}`);
      if (by >= 0 || counter.stock + by >= 0) return [];
      const message = `${describe(row)} has ${counter.stock} in stock, and would fall to ${counter.stock + by}`;
      return { field: `changes.${index}`, message };
    });
    if (shortages.length > 0) return { shortages };

    for (const [counter, by] of totals) {
      if (counter.stock === null || by === 0) continue;
      counter.stock += by;
      this.changed.add(counter);
      this.updateTotal(counter);
    }
    const items = lines.map(({ row: { productId, variantId, sku }, counter: { stock } }) => ({
      productId,
      variantId,
      sku,
      stock,
    }));
    return { items };
  }

  private updateTotal(counter: StockRow): void {
    const [product] = this.familyOf(counter);
    const counters = this.countersOf(product);
    if (counters[0] === product) return;
    product.stock = Math.min(
      counters.reduce((total, { stock }) => total + (stock ?? 0), 0),
      MAX_STOCK,
    );
    this.changed.add(product);
  }

  /** The row that a change names, and the row that holds its count. */
  private resolve(change: StockChange, index: number): { row: StockRow; counter: StockRow } {
    const field = change.productId ? 'productId' : change.variantId ? 'variantId' : 'sku';
    const rows = this.named(change);
    const [row] = rows;
    if (!row) throw fault(index, field, `names no ${change.variantId ? 'variant' : 'product'}`);

    const [counter, ...others] = new Set(rows.flatMap((named) => this.countersOf(named)));
    if (counter && others.length === 0) return { row, counter };
    throw fault(index, field, `covers ${others.length + 1} stocks that are counted apart; give a variantId`);
  }

  private named({ productId, variantId, sku }: StockChange): StockRow[] {
    if (productId) return this.byProduct.get(productId)?.slice(0, 1) ?? [];
    if (variantId) return [this.byVariant.get(variantId) ?? []].flat();
    const rows = this.bySku.get(sku ?? '') ?? [];
    // Exports often give a product the SKU of its first variant, which is the one that is meant.
    const isShadowed = (row: StockRow) =>
      row.variantId === null && this.familyOf(row).some((other) => other !== row && other.sku === sku);
    return rows.filter((row) => !isShadowed(row));
  }

  /**
   * The rows that hold this row's stock. A variant without a stock uses the product's.
   * If every variant has one, the product's is just their total.
   */
  private countersOf(row: StockRow): StockRow[] {
    const [product, ...variants] = this.familyOf(row);
    if (row !== product) return [row.stock === null ? product : row];
    return variants.length > 0 && variants.every(({ stock }) => stock !== null) ? variants : [product];
  }

  private familyOf(row: StockRow): [StockRow, ...StockRow[]] {
    return this.byProduct.get(row.productId) ?? [row];
  }
}

const fault = (index: number, field: string, message: string) =>
  new InvalidInputError({ field: `changes.${index}.${field}`, message });

function describe({ productId, variantId, sku }: StockRow): string {
  const name = variantId === null ? `product ${productId}` : `variant ${variantId} of product ${productId}`;
  return sku === null ? name : `${name} (SKU ${sku})`;
}
