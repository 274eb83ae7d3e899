import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { Category } from '../categories/category.entity.js';
import { PLACEMENT } from './watches.js';

export interface MenuItem {
  id: string;
  name: string;
  parentId: string | null;
}

const MENU_SQL = `
  WITH RECURSIVE filled AS (
    SELECT id, name, parent_id FROM categories
    WHERE 'category ' || id IN (
      SELECT scope FROM listing_counts WHERE scope LIKE 'category %' GROUP BY scope HAVING sum(products) > 0
    )
    UNION SELECT c.id, c.name, c.parent_id FROM categories c JOIN filled ON c.id = filled.parent_id
  )
  SELECT id, name, parent_id AS "parentId" FROM filled ORDER BY id`;

/** The database's own order would depend on its locale. */
const NAMES = new Intl.Collator('en', { numeric: true });

/** The categories that have a listed product, in them or below them, by name. Its one key is 0. */
@Cached({
  name: 'menu',
  key: 'integer',
  joins: [Category, PLACEMENT],
  exact: true,
  ttl: '1h',
  refresh: { onHit: true },
})
export class MenuCache extends Cache<0, MenuItem[]> {
  override async load(_: readonly 0[], { query }: LoadContext<0>) {
    const items = await query<MenuItem>(MENU_SQL);
    return new Map([[0, items.sort((one, other) => NAMES.compare(one.name, other.name))] as const]);
  }
}
