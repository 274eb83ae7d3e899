import type pg from 'pg';
import type { JsonRow } from '../../apps/catalog/src/database/json-rows.js';
import { findProducts } from '../../apps/catalog/src/listings/find-products.js';
import type { ProductDetail } from '../../apps/catalog/src/products/product.schemas.js';
import { PRODUCT_SQL } from '../harness/whole-product.js';
import { ReviewCache } from '../../apps/catalog/src/reviews/review.cache.js';
import { productView } from '../../apps/catalog/src/storefront/presentation.js';
import { renderPage } from '../../apps/catalog/src/storefront/views.js';
import { ABSENT, idOf, type PeerCache, type Source } from './peer-cache.js';

const PAGE_SIZE = 24;
/** As long as the catalog lets reviews lag. */
const PAGE_TTL_MS = 5_000;

/** A peer loads one product at a time, and would spend most of each query on planning it. So it is prepared. */
const ONE_PRODUCT = { name: 'product', text: PRODUCT_SQL.replace('ANY($1::bigint[])', '$1') };

/** Behind a transaction pooler a statement cannot stay prepared, so there a function keeps the plan, as ours does. */
const ONE_PRODUCT_FUNCTION = `
  CREATE OR REPLACE FUNCTION load_products_singly(bigint) RETURNS TABLE (id bigint, "json" text) STABLE LANGUAGE plpgsql AS $$
  #variable_conflict use_column
  BEGIN RETURN QUERY ${ONE_PRODUCT.text}; END $$`;

export type OpenCache = (name: string, source: Source, ttlMs?: number) => PeerCache | Promise<PeerCache>;

/** The catalog on a peer, with the service's own SQL and templates. Listings and pages are cached whole. */
export class Catalog {
  listings!: PeerCache;
  pages!: PeerCache;

  /** One for each span between `expiries`. That ends every entry on time, at no cost. */
  private readonly productCaches: PeerCache[] = [];
  private oneProduct: pg.QueryConfig = ONE_PRODUCT;

  constructor(
    private readonly pool: pg.Pool,
    private readonly expiries: readonly number[],
  ) {}

  get products(): PeerCache {
    let span = 0;
    while (span < this.expiries.length && Date.now() >= (this.expiries[span] as number)) span++;
    return this.productCaches[span] as PeerCache;
  }

  async open(openCache: OpenCache): Promise<this> {
    const whole = (one: Source['one']): Source => ({
      one,
      many: () => Promise.reject(new Error('No batch.')),
    });
    const listings = whole((id) => this.listing(id));
    const pages = whole((id) => this.page(id));
    const products: Source = { one: (id) => this.one(id), many: (ids) => this.many(ids) };
    for (const since of ['', ...this.expiries])
      this.productCaches.push(await openCache(`product${since}`, products));
    this.listings = await openCache('listing', listings);
    this.pages = await openCache('page', pages, PAGE_TTL_MS);
    return this;
  }

  async prepareForPooler(): Promise<void> {
    await this.pool.query(ONE_PRODUCT_FUNCTION);
    this.oneProduct = { text: 'SELECT * FROM load_products_singly($1)' };
  }

  async batch(ids: string[]): Promise<{ items: string; missing: string[] }> {
    const found = new Map((await this.products.getMany(ids)).map((json) => [idOf(json), json]));
    return {
      items: ids.flatMap((id) => found.get(id) ?? []).join(),
      missing: ids.filter((id) => !found.has(id)),
    };
  }

  async rename(id: string, name: string): Promise<void> {
    await this.pool.query('UPDATE products SET name = $2 WHERE id = $1', [id, name]);
    await this.products.invalidate(id);
  }

  private async one(id: string): Promise<string> {
    const { rows } = await this.pool.query<JsonRow>({ ...this.oneProduct, values: [id] });
    return rows[0]?.json ?? ABSENT;
  }

  private async many(ids: string[]): Promise<Map<string, string>> {
    const { rows } = await this.pool.query<JsonRow>(PRODUCT_SQL, [ids]);
    return new Map(rows.map(({ id, json }) => [id, json]));
  }

  private async listing(categoryId: string): Promise<string> {
    const run = async (sql: string) => (await this.pool.query(sql)).rows;
    const { ids, total } = await findProducts(run, { category: categoryId }, { offset: 0, limit: PAGE_SIZE });
    const { items } = await this.batch(ids);
    return `{"items":[${items}],"page":1,"limit":${PAGE_SIZE},"total":${total}}`;
  }

  private async page(productId: string): Promise<string> {
    const detail = JSON.parse(await this.products.get(productId)) as ProductDetail;
    const [reviews] = (await new ReviewCache().load([{ productId, block: 0 }], this.context)).values();
    return renderPage('product', {
      product: productView(detail),
      trail: [detail.category],
      reviews: { ...reviews, pager: { links: [] } },
    }).bytes.toString();
  }

  /** All that the borrowed loaders use of their context. */
  private get context(): never {
    const query = async (sql: string, values: unknown[]) => (await this.pool.query(sql, values)).rows;
    return { query, dependsOn: () => {} } as never;
  }
}
