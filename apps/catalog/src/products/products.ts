import { Injectable } from '@nestjs/common';
import { type Answer, Composer, Freshness } from 'nestjs-preheat';
import { CategoryLinkCache } from '../categories/category-link.cache.js';
import { ShopCache } from '../shops/shop.cache.js';
import { referencesOf, wholeProduct } from './product-parts.js';
import { type BareProduct, ProductCache } from './product.cache.js';
import type { ProductDetail } from './product.schemas.js';

type Whole = Answer<ProductDetail>;

/** Whole products, each composed of three cached parts: the product itself, its shop and its category. */
@Injectable()
export class Products {
  constructor(
    private readonly products: ProductCache,
    private readonly shops: ShopCache,
    private readonly categories: CategoryLinkCache,
    private readonly composer: Composer,
    private readonly freshness: Freshness,
  ) {}

  /** A hit takes no promise. */
  read(id: string): Whole | Promise<Whole> {
    const recalled = this.composer.recall<ProductDetail>(id);
    if (recalled) return recalled;
    const product = this.products.peek(id);
    if (product) return this.complete(id, product);
    return this.products.read(id).then((loaded) => this.complete(id, loaded));
  }

  /** As `read`, it takes no promise if all are hits. */
  readMany(ids: readonly string[]): Whole[] | Promise<Whole[]> {
    const recalled = ids.map((id) => this.composer.recall<ProductDetail>(id));
    return recalled.includes(undefined) ? this.readTheRest(ids, recalled) : (recalled as Whole[]);
  }

  private async readTheRest(ids: readonly string[], recalled: (Whole | undefined)[]): Promise<Whole[]> {
    const others = ids.filter((_, index) => !recalled[index]);
    const products = await this.products.readMany(others);
    const completed = products.map((product, index) => this.complete(others[index] as string, product));
    let next = 0;
    const answers = recalled.map((answer) => answer ?? (completed[next++] as Whole | Promise<Whole>));
    const mustWait = answers.some((answer) => answer instanceof Promise);
    return mustWait ? Promise.all(answers.map(async (answer) => answer)) : (answers as Whole[]);
  }

  private complete(id: string, product: Answer<BareProduct>): Whole | Promise<Whole> {
    const { body } = product;
    if (!body) return product as Answer<never>;
    const { shopId, categoryId, at } = referencesOf(body.bytes);

    const compose = (shop: Answer<unknown>, category: Answer<unknown> | undefined) =>
      this.composer.compose<ProductDetail>(id, category ? [product, shop, category] : [product, shop], () =>
        wholeProduct(body, at, shop.body, category?.body),
      );

    const shop = this.shops.peek(shopId);
    const category = categoryId === undefined ? undefined : this.categories.peek(categoryId);
    if (shop?.body && (categoryId === undefined || category?.body)) return compose(shop, category);
    return this.readOwners(shopId, categoryId).then((owners) => compose(...owners));
  }

  private async readOwners(shopId: string, categoryId: string | undefined) {
    const read = () =>
      Promise.all([
        this.shops.read(shopId),
        categoryId === undefined ? undefined : this.categories.read(categoryId),
      ]);
    const owners = await read();
    if (owners.every((owner) => !owner || owner.body)) return owners;
    // A shop's absence is cached → the shop and its product commit → the product is loaded, ahead of the feed.
    await this.freshness.catchUp();
    return read();
  }
}
