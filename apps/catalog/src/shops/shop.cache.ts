import { Cached } from 'nestjs-preheat';
import { RECORD_OPTIONS, RecordCache, recordsSql } from '../database/record-cache.js';
import { Shop } from './shop.entity.js';
import type { ShopDetail } from './shop.schemas.js';

export const SHOP_FIELDS = 's.id::text, s.name, s.level, s.good_comment_rate AS "goodCommentRate"';
export const SHOP_SQL = recordsSql('shops', 's', SHOP_FIELDS);

@Cached({ name: 'shop', watch: Shop, shape: SHOP_SQL, guards: { existenceFilter: true }, ...RECORD_OPTIONS })
export class ShopCache extends RecordCache<ShopDetail> {
  protected readonly sql = SHOP_SQL;
}
