import type { EntityManager } from 'typeorm';
import type { CategoryDetail, ListedCategory } from './category.schemas.js';

export const CATEGORY_ORDER = 'c.parent_id NULLS FIRST, c.name, c.id';
export const LISTED_CATEGORY_FIELDS = 'c.id::text, c.name, c.parent_id::text AS "parentId"';

/** With `=` in place of `>=` and `<=`, or without `+ 0`, Postgres might scan a table in the hope of an early match. */
const CATEGORIES_SQL = `
  SELECT ${LISTED_CATEGORY_FIELDS},
    coalesce(
      (SELECT CASE WHEN category_id = c.id THEN product_id END FROM product_listings
        WHERE listed AND NOT search_only AND category_id >= c.id ORDER BY category_id, product_id LIMIT 1),
      (SELECT min(product_id + 0) FROM product_listings
        WHERE link."hasGuests" AND listed AND NOT search_only AND other_category_ids @> ARRAY[c.id])
    )::text AS "listedProductId",
    CASE WHEN own.published THEN true ELSE greatest(own.published, (
      SELECT max(published::int)::boolean FROM products
      WHERE link."hasGuests" AND other_category_ids <> '{}' AND other_category_ids @> ARRAY[c.id]
    )) END AS "hasPublished",
    link."hasGuests"
  FROM categories c
  LEFT JOIN LATERAL (
    SELECT CASE WHEN category_id = c.id THEN published END AS published FROM products
    WHERE category_id <= c.id ORDER BY category_id DESC, products.published DESC LIMIT 1
  ) own ON true,
  LATERAL (SELECT bool_or(has_guests) IS TRUE AS "hasGuests" FROM linked_categories WHERE category_id = c.id) link
  ORDER BY ${CATEGORY_ORDER}`;

interface CategoryRow extends ListedCategory {
  /** One of its listed products. */
  listedProductId: string | null;
  /** Null when it has no product at all. */
  hasPublished: boolean | null;
  /** Whether a product may have it among its other categories. */
  hasGuests: boolean;
}

export interface CategoryTree {
  /** What the public may see: the top level first, and siblings together by name. */
  shown: ListedCategory[];
  /** Those with a listed product, in them or below them, by name. */
  menu: ListedCategory[];
  /** Those that hold only drafts, and what lies below them. Their names may tell of products that are to come. */
  concealedIds: string[];
}

/** The database's own order would depend on its locale. */
const NAMES = new Intl.Collator('en', { numeric: true });

export const readCategories = (manager: EntityManager) => manager.query<CategoryRow[]>(CATEGORIES_SQL);

/** Gives a function that adds to some of these categories' ids those of all their ancestors. */
export function ancestryIn(categories: readonly ListedCategory[]) {
  const parentIds = new Map(categories.map(({ id, parentId }) => [id, parentId]));
  return (given: readonly string[]): Set<string> => {
    const ids = new Set(given);
    // A set's loop also visits what is added to it, and ends even on a cycle that plain SQL has made.
    for (const id of ids) ids.add(parentIds.get(id) ?? id);
    return ids;
  };
}

export function treeOf(rows: readonly CategoryRow[]): CategoryTree {
  const ancestry = ancestryIn(rows);
  const withAncestors = (found: readonly CategoryRow[]) => ancestry(found.map(({ id }) => id));
  const listed = withAncestors(rows.filter(({ listedProductId }) => listedProductId));
  const published = withAncestors(rows.filter(({ hasPublished }) => hasPublished));
  const drafted = withAncestors(rows.filter(({ hasPublished }) => hasPublished === false));
  const isConcealed = (row: CategoryRow) =>
    !published.has(row.id) && [...withAncestors([row])].some((id) => drafted.has(id) && !published.has(id));

  const concealed = new Set(rows.filter(isConcealed).map(({ id }) => id));
  const shown = rows.flatMap(({ id, name, parentId }) => (concealed.has(id) ? [] : { id, name, parentId }));
  return {
    shown,
    menu: shown.filter(({ id }) => listed.has(id)).sort((one, other) => NAMES.compare(one.name, other.name)),
    concealedIds: [...concealed],
  };
}

/** A category's answer less its concealed children, if it has any. */
export function withoutConcealed(category: CategoryDetail, { concealedIds }: CategoryTree) {
  const children = category.children.filter(({ id }) => !concealedIds.includes(id));
  return children.length < category.children.length ? JSON.stringify({ ...category, children }) : undefined;
}
