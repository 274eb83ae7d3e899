import { Injectable } from '@nestjs/common';
import { type Answer, Composer, Freshness, type ReadyBody } from 'nestjs-preheat';
import { CategoryLinkCache } from '../categories/category-link.cache.js';
import { ShopCache } from '../shops/shop.cache.js';
import { type References, referencesOf, wholeProduct } from './product-parts.js';
import { type BareProduct, ProductCache } from './product.cache.js';
import type { ProductDetail } from './product.schemas.js';

type Whole = Answer<ProductDetail>;
type Bare = Answer<BareProduct>;
type Owner = Answer<unknown>;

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
    const completed = await this.completeAll(
      others,
      products,
      products.map(({ body }) => body && referencesOf(body.bytes)),
    );
    let next = 0;
    return recalled.map((answer) => answer ?? (completed[next++] as Whole));
  }

  private complete(id: string, product: Bare): Whole | Promise<Whole> {
    if (!product.body) return product as Answer<never>;
    const references = referencesOf(product.body.bytes);
    const { shopId, categoryId, at } = references;
    const shop = this.shops.peek(shopId);
    const category = categoryId === undefined ? undefined : this.categories.peek(categoryId);
    if (shop?.body && (categoryId === undefined || category?.body))
      return this.compose(id, product, at, shop, category);
    return this.completeAll([id], [product], [references]).then(([whole]) => whole as Whole);
  }

  private async completeAll(
    ids: readonly string[],
    products: readonly Bare[],
    references: readonly (References | undefined)[],
  ): Promise<Whole[]> {
    const [shops, categories] = await this.readOwners(
      references.flatMap((one) => one?.shopId ?? []),
      references.flatMap((one) => one?.categoryId ?? []),
    );
    return products.map((product, index) => {
      const its = references[index];
      if (!its) return product as Answer<never>;
      const category = its.categoryId === undefined ? undefined : categories.shift();
      return this.compose(ids[index] as string, product, its.at, shops.shift() as Owner, category);
    });
  }

  private async readOwners(shopIds: string[], categoryIds: string[]): Promise<[Owner[], Owner[]]> {
    const read = () => Promise.all([this.shops.readMany(shopIds), this.categories.readMany(categoryIds)]);
    const owners = await read();
    if (owners.every((some) => some.every(({ body }) => body))) return owners;
    // A shop's absence is cached → the shop and its product commit → the product is loaded, ahead of the feed.
    await this.freshness.catchUp();
    return read();
  }

  private compose(id: string, product: Bare, at: number, shop: Owner, category: Owner | undefined): Whole {
    return this.composer.compose(id, category ? [product, shop, category] : [product, shop], () =>
      wholeProduct(product.body as ReadyBody, at, shop.body, category?.body),
    );
  }
}
