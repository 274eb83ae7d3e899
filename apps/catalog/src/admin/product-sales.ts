import { Injectable } from '@nestjs/common';
import { InvalidSaleError, isOutage, SALE_LIMITS, type SaleJob, SaleWarmup } from 'nestjs-preheat';
import { AdminDatabase } from '../database/admin-database.js';
import { InvalidInputError, UnconfirmedWriteError } from '../http/faults.js';
import { NAMED } from './warmup-choices.js';
import type { WarmupRequest } from './warmup.schemas.js';

/** No row if the owner does not exist. One id too many is enough for the library to refuse. */
const productsSql = (owners: string, filter: string) => `
  SELECT to_json(ARRAY(
    SELECT p.id::text FROM products p WHERE p.published AND ${filter}
    ORDER BY p.popularity DESC NULLS LAST, p.id LIMIT ${SALE_LIMITS.keys + 1}
  )) AS ids, name
  FROM (${owners}) owner WHERE id = $1`;

/** UNION, so that a cycle made with plain SQL ends. */
const CATEGORY_TREE = `
  WITH RECURSIVE tree(id) AS (SELECT $1::bigint UNION SELECT c.id FROM categories c JOIN tree ON c.parent_id = tree.id)
  SELECT id FROM tree`;

const OWNERS = {
  categoryId: { noun: 'category', sql: productsSql(NAMED.categoryId, `p.category_id IN (${CATEGORY_TREE})`) },
  shopId: { noun: 'shop', sql: productsSql(NAMED.shopId, 'p.shop_id = $1') },
};

const IDS_IN_A_LABEL = 5;

interface Selection {
  keys: readonly unknown[] | undefined;
  label: string;
}

/** The library does not say at which of its steps it lost Postgres. */
const inDoubt = (error: unknown) =>
  isOutage(error) ? new UnconfirmedWriteError('List the warm-ups', error) : error;

/** Starts and cancels sales of the product cache, in the catalog's terms. */
@Injectable()
export class ProductSales {
  constructor(
    private readonly sales: SaleWarmup,
    private readonly database: AdminDatabase,
  ) {}

  async start({ productIds, categoryId, shopId, ...rest }: WarmupRequest): Promise<SaleJob> {
    const field = categoryId ? 'categoryId' : shopId ? 'shopId' : 'productIds';
    const selection =
      field === 'productIds'
        ? listed(productIds as unknown[] | undefined, rest.top)
        : await this.productsOf(field, categoryId ?? shopId);
    try {
      return await this.sales.start({ cache: 'product', ...selection, ...rest });
    } catch (error) {
      if (!(error instanceof InvalidSaleError)) throw inDoubt(error);
      throw new InvalidInputError({ field: error.field.replace(/^keys/, field), message: error.fault });
    }
  }

  cancel(id: string): Promise<SaleJob | undefined> {
    return this.sales.cancel(id).catch((error: unknown) => {
      throw inDoubt(error);
    });
  }

  private async productsOf(field: keyof typeof OWNERS, id: string | undefined): Promise<Selection> {
    const { noun, sql } = OWNERS[field];
    const [owner] = await this.database.read((manager) =>
      manager.query<{ ids: string[]; name: string }[]>(sql, [id]),
    );
    if (!owner) throw new InvalidInputError({ field, message: `names no ${noun}` });
    return { keys: owner.ids, label: `The ${noun} ${owner.name}` };
  }
}

function listed(ids: readonly unknown[] | undefined, top = 0): Selection {
  if (!ids) return { keys: undefined, label: `The top ${top.toLocaleString('en')} products` };
  const more =
    ids.length > IDS_IN_A_LABEL ? ` and ${(ids.length - IDS_IN_A_LABEL).toLocaleString('en')} more` : '';
  const named = ids.slice(0, IDS_IN_A_LABEL).map((id) => JSON.stringify(id).replaceAll('"', ''));
  return { keys: ids, label: `${ids.length === 1 ? 'Product' : 'Products'} ${named.join(', ')}${more}` };
}
