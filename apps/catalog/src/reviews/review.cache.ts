import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { z } from 'zod';
import { type Block, blockSql, byPosition } from '../http/blocks.js';

export const REVIEW_BLOCK_SIZE = 50;

export const reviewSchema = z
  .object({ id: z.string(), rating: z.int(), body: z.string().nullable(), createdAt: z.iso.datetime() })
  .meta({ id: 'Review' });

/** Like the total, the average comes with the first block. */
export interface ReviewBlock extends Block<z.infer<typeof reviewSchema>> {
  averageRating: number | null;
}

const OF_THE_PRODUCT = 'FROM reviews r WHERE r.product_id = key.product_id';

const REVIEWS_SQL = `
  SELECT list.*,
    CASE WHEN key.block = 0 THEN (SELECT round(avg(r.rating), 2)::float8 ${OF_THE_PRODUCT}) END AS "averageRating"
  FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY key(product_id, block, position),
    LATERAL (${blockSql({
      item: `json_build_object(
        'id', r.id::text, 'rating', r.rating, 'body', r.body,
        'createdAt', to_char(r.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'))`,
      source: OF_THE_PRODUCT,
      order: 'r.created_at DESC, r.id DESC',
      blockSize: REVIEW_BLOCK_SIZE,
    })}) list
  ORDER BY key.position`;

interface ProductBlock {
  productId: string;
  block: number;
}

/** A product's reviews, newest first. Nobody needs one within 100 ms, so the table is spared a trigger. */
@Cached({
  name: 'reviews',
  key: { productId: 'id', block: 'integer' },
  policy: 'ttl',
  shape: REVIEWS_SQL,
  ttl: '5s',
  refresh: { onHit: true },
})
export class ReviewCache extends Cache<ProductBlock, ReviewBlock> {
  override async load(keys: readonly ProductBlock[], { manager }: LoadContext<ProductBlock>) {
    const columns = [keys.map((key) => key.productId), keys.map((key) => key.block)];
    return byPosition(keys, await manager.query<ReviewBlock[]>(REVIEWS_SQL, columns));
  }
}
