import { Injectable } from '@nestjs/common';
import { type Choice, type KeyGroup, SALE_LIMITS } from 'nestjs-preheat';
import { AdminDatabase } from '../database/admin-database.js';

const MOST_CHOICES = 50;

/** UNION, so that a cycle made with plain SQL ends. */
const CATEGORY_TREE = `
  WITH RECURSIVE tree(id) AS (SELECT $1::bigint UNION SELECT c.id FROM categories c JOIN tree ON c.parent_id = tree.id)
  SELECT id FROM tree`;

/** The categories or the shops, as a warm-up names them. Those with no published product are included. */
class ProductGroup implements KeyGroup {
  constructor(
    private readonly database: AdminDatabase,
    readonly name: string,
    /** Gives each row's `id`, `name` and `"ownName"`. */
    private readonly rows: string,
    /** Whether the product `p` belongs to the row whose id is `$1`. */
    private readonly contains: string,
  ) {}

  /** Exact matches first, so that they are never crowded out. */
  search(text: string): Promise<Choice[]> {
    return this.query(
      `SELECT id::text, name, "ownName" FROM (${this.rows}) named
       WHERE id::text = $1 OR strpos(lower(name), lower($1)) > 0
       ORDER BY id::text = $1 DESC, lower("ownName") = lower($1) DESC, length(name), name LIMIT ${MOST_CHOICES}`,
      text.replaceAll('\0', ''),
    );
  }

  /** One id too many is enough for the library to refuse. */
  async keysOf(id: string): Promise<string[]> {
    const [row] = await this.query<{ ids: string[] }>(
      `SELECT to_json(ARRAY(
         SELECT p.id::text FROM products p WHERE p.published AND ${this.contains}
         ORDER BY p.popularity DESC NULLS LAST, p.id LIMIT ${SALE_LIMITS.keys + 1}
       )) AS ids`,
      id,
    );
    return row?.ids ?? [];
  }

  async nameOf(id: string): Promise<string | undefined> {
    return (await this.query<Choice>(`SELECT name FROM (${this.rows}) named WHERE id = $1`, id))[0]?.name;
  }

  private query<Row>(sql: string, parameter: string): Promise<Row[]> {
    return this.database.read((manager) => manager.query<Row[]>(sql, [parameter]));
  }
}

@Injectable()
export class ProductGroups {
  readonly categoryId: ProductGroup;
  readonly shopId: ProductGroup;

  constructor(database: AdminDatabase) {
    this.categoryId = new ProductGroup(
      database,
      'category',
      `SELECT c.id, concat_ws(' › ', parent.name, c.name) AS name, c.name AS "ownName"
       FROM categories c LEFT JOIN categories parent ON parent.id = c.parent_id`,
      `EXISTS (SELECT FROM unnest(p.category_id || p.other_category_ids) own WHERE own IN (${CATEGORY_TREE}))`,
    );
    this.shopId = new ProductGroup(
      database,
      'shop',
      'SELECT id, name, name AS "ownName" FROM shops',
      'p.shop_id = $1',
    );
  }
}
