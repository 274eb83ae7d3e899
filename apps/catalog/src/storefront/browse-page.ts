import { Injectable } from '@nestjs/common';
import { type Answer, Composer, type ReadyAnswer, ReadyBody } from 'nestjs-preheat';
import { CategoryTreeCache } from '../categories/category-tree.cache.js';
import { ancestryIn } from '../categories/category-tree.js';
import { CategoryCache } from '../categories/category.cache.js';
import type { ListedCategory } from '../categories/category.schemas.js';
import { parsePaging } from '../http/paging.js';
import type { QueryString, Read } from '../http/read-route.js';
import { listKey, type ListQuery, parseListQuery } from '../listings/list-query.js';
import { type ListingPage, Listings } from '../listings/listings.js';
import { ShopCategoriesCache } from '../shops/shop-categories.cache.js';
import { ShopCache } from '../shops/shop.cache.js';
import { trailTo, valuesOf } from './page-parts.js';
import { pagerView } from './pager.js';
import { cardView } from './presentation.js';
import { readPriceRange } from './price-range.js';
import { renderPage } from './views.js';

type Card = ReturnType<typeof cardView>;

/** The whole catalog, a category, a shop or a search, with its menu, filters and page numbers. */
@Injectable()
export class BrowsePage {
  constructor(
    private readonly listings: Listings,
    private readonly tree: CategoryTreeCache,
    private readonly shops: ShopCache,
    private readonly shopCategories: ShopCategoriesCache,
    private readonly categories: CategoryCache,
    private readonly composer: Composer,
  ) {}

  read(given: QueryString): Read {
    const key = `browse ${listKey(given)}`;
    return this.composer.recall(key) ?? this.compose(key, given);
  }

  private async compose(key: string, given: QueryString): Promise<ReadyAnswer> {
    const { range, unread } = readPriceRange(given);
    const query = parseListQuery({ ...given, ...range, descendants: undefined });
    const paging = parsePaging({ page: given.page });
    const category = query.category === undefined ? undefined : await this.categories.read(query.category);
    const shop = query.shop === undefined ? undefined : await this.shops.read(query.shop);
    const owners = [category, shop].filter((owner) => owner !== undefined);
    const absent = owners.find(({ body }) => !body);
    if (absent) return absent;

    const [tree, stocked, list] = await Promise.all([
      this.tree.read(0),
      this.shopCategories.readMany(query.shop ? [query.shop] : []),
      this.listings.page(query.category ? { ...query, descendants: true } : query, paging),
    ]);
    if (query.category && tree.value?.concealedIds.includes(query.category))
      return { source: tree.source, body: undefined };
    const cards = await this.cardsOf(list, query);

    return this.composer.compose(key, [tree, ...stocked, ...owners, ...list.parts, cards], () => {
      const firstPageUrl = browseUrl(query);
      const everythingUrl = browseUrl({ ...query, category: undefined });
      const pages = Math.ceil(list.total / paging.limit);
      return renderPage('browse', {
        query,
        unread,
        everythingUrl,
        categoryUrl: adding(everythingUrl, 'category='),
        menu: menuOf(tree.value?.menu ?? [], stocked[0]?.value),
        trail: trailTo(category?.value),
        shop: shop?.value,
        cards: cards.value,
        total: list.total,
        isCapped: list.isCapped,
        correctedQuery: list.correctedQuery,
        pager: pagerView(paging.page, pages, (page) =>
          page > 1 ? adding(firstPageUrl, `page=${page}`) : firstPageUrl,
        ),
      });
    });
  }

  /** Kept apart from the page, which each new product changes by its total. They are most of the work. */
  private async cardsOf(list: ListingPage, query: ListQuery): Promise<Answer<Card[]>> {
    const { minPrice, maxPrice, inStock, onSale } = query;
    const key = `cards ${[minPrice, maxPrice, inStock, onSale].join()} ${list.ids.join()}`;
    const known = this.composer.recall<Card[]>(key);
    if (known) return known;

    const members = await this.listings.membersOf(list.products);
    return this.composer.compose<Card[]>(key, [...list.products, ...members.flat()], () => {
      const cards = list.products.flatMap(({ value }, at) =>
        value ? cardView(value, valuesOf(members[at] ?? []), query) : [],
      );
      return new ReadyBody(JSON.stringify(cards));
    });
  }
}

/** In a shop, the categories that hold its products, and those above them. */
function menuOf(menu: ListedCategory[], stockedIds: readonly string[] | undefined): ListedCategory[] {
  if (!stockedIds) return menu;
  const shown = ancestryIn(menu)(stockedIds);
  return menu.filter(({ id }) => shown.has(id));
}

const adding = (url: string, parameter: string) => `${url}${url === '/' ? '?' : '&'}${parameter}`;

function browseUrl(query: ListQuery): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return search.size > 0 ? `/?${search.toString()}` : '/';
}
