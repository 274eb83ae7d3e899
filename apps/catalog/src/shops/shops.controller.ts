import { Controller, Param, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { Composer, type ReadyAnswer } from 'nestjs-preheat';
import { readPage } from '../http/blocks.js';
import { parseId } from '../http/ids.js';
import { itemsBody, pageOf, PAGING_QUERY, parsePaging } from '../http/paging.js';
import { type QueryString, type Read, ReadRoute } from '../http/read-route.js';
import { HandleCache } from '../products/handle.cache.js';
import { Products } from '../products/products.js';
import { productSchema } from '../products/product.schemas.js';
import { SHOP_BLOCK_SIZE, ShopListCache } from './shop-list.cache.js';
import { ShopCache } from './shop.cache.js';
import { shopSchema } from './shop.schemas.js';

export const NO_SUCH_SHOP = 'No shop has this id.';

@Controller('shops')
@ApiTags('Shops')
export class ShopsController {
  constructor(
    private readonly shops: ShopCache,
    private readonly handles: HandleCache,
    private readonly products: Products,
    private readonly shopList: ShopListCache,
    private readonly composer: Composer,
  ) {}

  @ReadRoute('', { summary: 'A page of shops, by id', schema: pageOf(shopSchema), query: PAGING_QUERY })
  async list(@Query() query: QueryString): Promise<ReadyAnswer> {
    const paging = parsePaging(query);
    const { items, total, parts } = await readPage(paging, SHOP_BLOCK_SIZE, (block) =>
      this.shopList.read(block),
    );
    const shops = await this.shops.readMany(items.map(({ id }) => id));
    return this.composer.compose(`shops ${paging.page} ${paging.limit}`, [...parts, ...shops], () =>
      itemsBody(shops, { ...paging, total }),
    );
  }

  @ReadRoute(':id', { summary: 'A shop', schema: shopSchema, absent: NO_SUCH_SHOP })
  detail(@Param('id') id: string): Read {
    return this.shops.read(parseId(id));
  }

  @ReadRoute(':id/products/:handle', {
    summary: 'A product, by its handle in a shop',
    schema: productSchema,
    absent: 'This shop has no published product with this handle.',
  })
  async product(@Param('id') id: string, @Param('handle') handle: string): Promise<ReadyAnswer> {
    const productId = await this.handles.read({ shopId: parseId(id), handle });
    if (productId.value === undefined) return productId;

    const product = await this.products.read(productId.value);
    return productId.source === 'stale' ? { source: 'stale', body: product.body } : product;
  }
}
