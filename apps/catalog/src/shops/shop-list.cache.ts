import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { tableBlocksSql } from '../database/block.sql.js';
import { type Block, byPosition } from '../http/blocks.js';
import { Shop } from './shop.entity.js';

export const SHOP_BLOCK_SIZE = 1_000;

const SHOP_LIST_SQL = tableBlocksSql({
  table: 'shops s',
  order: 's.id',
  fields: 's.id::text',
  blockSize: SHOP_BLOCK_SIZE,
});

/** The id of every shop, in order. A change of a shop's name or rating reloads no list. */
@Cached({
  name: 'shop-list',
  key: 'integer',
  joins: [{ entity: Shop, columns: ['id'] }],
  exact: true,
  shape: SHOP_LIST_SQL,
  ttl: '1h',
  refresh: { onHit: true },
})
export class ShopListCache extends Cache<number, Block<{ id: string }>> {
  override async load(blocks: readonly number[], { query }: LoadContext<number>) {
    return byPosition(blocks, await query<Block<{ id: string }>>(SHOP_LIST_SQL, [blocks]));
  }
}
