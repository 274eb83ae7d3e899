import { Cache, Cached, type Json, type LoadContext } from 'nestjs-preheat';
import { jsonById, type JsonRow } from '../database/json-rows.js';
import { Shop } from './shop.entity.js';
import type { ShopDetail } from './shop.schemas.js';

export const SHOP_FIELDS = 's.id::text, s.name, s.level, s.good_comment_rate AS "goodCommentRate"';

export const SHOP_SQL = `
  SELECT s.id, row_to_json(answer)::text AS json
  FROM shops s, LATERAL (SELECT ${SHOP_FIELDS}) answer
  WHERE s.id = ANY($1::bigint[])`;

@Cached({
  name: 'shop',
  key: 'id',
  watch: Shop,
  shape: SHOP_SQL,
  ttl: '1h',
  guards: { existenceFilter: true },
  warmup: { blocking: 1_000 },
  refresh: { onHit: true },
})
export class ShopCache extends Cache<string, ShopDetail> {
  override async load(ids: readonly string[], { query }: LoadContext<string>): Promise<Map<string, Json>> {
    return jsonById(await query<JsonRow>(SHOP_SQL, [ids]));
  }
}
