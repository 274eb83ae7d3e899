import { Controller, Param } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { ReadyAnswer } from 'nestjs-preheat';
import { parseId } from '../http/ids.js';
import { type Read, ReadRoute } from '../http/read-route.js';
import { HandleCache } from '../products/handle.cache.js';
import { ProductCache } from '../products/product.cache.js';
import { productSchema } from '../products/product.schemas.js';
import { ShopCache } from './shop.cache.js';
import { shopSchema } from './shop.schemas.js';

@Controller('shops')
@ApiTags('Shops')
export class ShopsController {
  constructor(
    private readonly shops: ShopCache,
    private readonly handles: HandleCache,
    private readonly products: ProductCache,
  ) {}

  @ReadRoute(':id', { summary: 'A shop', schema: shopSchema, absent: 'No shop has this id.' })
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
