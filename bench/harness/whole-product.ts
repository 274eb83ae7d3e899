import { OWNERS } from '../../apps/catalog/src/products/admin-product.sql.js';
import { productAt } from '../../apps/catalog/src/products/product.sql.js';

/** The bytes of the service's answer in one query, for contenders that cache a product with its shop and category. */
export const PRODUCT_SQL = `
  SELECT p.id, row_to_json(answer)::text AS json
  FROM products p ${OWNERS}, ${productAt('now()', 'shop, category')}
  WHERE p.id = ANY($1::bigint[]) AND p.published`;
