import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { z } from 'zod';
import { blockItemsSql } from '../database/block.sql.js';
import { isoTime } from '../database/json-rows.js';
import { type Block, byPosition } from '../http/blocks.js';

export const REVIEW_BLOCK_SIZE = 50;

export const reviewSchema = z
  .object({ id: z.string(), rating: z.int(), body: z.string().nullable(), createdAt: z.iso.datetime() })
  .meta({ id: 'Review' });

/** Only block 0 has the total and the average. */
export interface ReviewBlock extends Block<z.infer<typeof reviewSchema>> {
  averageRating: number | null;
}

const ITEMS = blockItemsSql({
  table: 'reviews r',
  where: 'r.product_id = key.product_id',
  order: 'r.created_at DESC, r.id DESC',
  fields: `r.id::text, r.rating, r.body, ${isoTime('r.created_at')} AS "createdAt"`,
  blockSize: REVIEW_BLOCK_SIZE,
});

const REVIEWS_SQL = `
  SELECT ${ITEMS} AS items, summary.*
  FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY key(product_id, block, position)
  LEFT JOIN LATERAL (
    SELECT count(*)::int AS total, round(avg(rating), 2)::float8 AS "averageRating"
    FROM reviews WHERE product_id = key.product_id AND key.block = 0
  ) summary ON true
  ORDER BY key.position`;

interface ProductBlock {
  productId: string;
  block: number;
}

/** Nobody needs a review within 100 ms, so these go by a ttl and the table needs no trigger. */
const REVIEW_BLOCKS = {
  key: { productId: 'id', block: 'integer' },
  policy: 'ttl',
  shape: REVIEWS_SQL,
  ttl: '5s',
} as const;

/** A product's reviews, newest first. Read them through `Reviews`. */
@Cached({ name: 'reviews', ...REVIEW_BLOCKS, refresh: { onHit: true } })
export class ReviewCache extends Cache<ProductBlock, ReviewBlock> {
  override async load(keys: readonly ProductBlock[], { query }: LoadContext<ProductBlock>) {
    const columns = [keys.map((key) => key.productId), keys.map((key) => key.block)];
    return byPosition(keys, await query<ReviewBlock>(REVIEWS_SQL, columns));
  }
}

/** Blocks that take a long scan to reach. They queue apart, on one connection, so that no first page waits for them. */
@Cached({ name: 'deep-reviews', ...REVIEW_BLOCKS, batchSize: 4, concurrency: 1, guards: { queue: 200 } })
export class DeepReviewCache extends ReviewCache {}
