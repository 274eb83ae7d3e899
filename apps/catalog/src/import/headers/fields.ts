/**
 * The English headers that give each field, best first. How one is typed does not count (see `parseHeader`),
 * so `name` also stands for `Product Name` and `item_name`.
 */
export const ENGLISH = {
  name: 'name, title, product, item, post title',
  price: `variant price, price, regular price, selling price, sales price, price tax included, price tax incl,
    price incl tax, price incl vat, price inc vat, final price, price tax excluded, price tax excl, price excl tax,
    price excl vat, price ex vat, price tax excluded or price tax included, retail price, unit price, list price,
    base price`,
  salePrice: 'sale price, special price, discount price, discounted price, promo price, offer price',
  compareAtPrice: `variant compare at price, compare at price, compare price, regular price, original price,
    old price, was price, list price, strikethrough price, msrp, msrp price, rrp, mrp`,
  discountAmount: 'discount amount',
  discountPercent: 'discount percent, discount percentage, percent discount, percent off',
  discountType: 'discount type, discount mode, reduction type',
  discountValue: 'discount value, discount, reduction',
  /** Only where a platform's variants add to their product's price. */
  surcharge: 'surcharge',
  onSale: 'on sale',
  saleStarts: `sale starts, sale starts at, sale start, sale start date, sale from, sale price start date,
    date sale price starts, sale price dates from, special price from date, special from date, discount from`,
  saleEnds: `sale ends, sale ends at, sale end, sale end date, sale to, sale until, sale price end date,
    date sale price ends, sale price dates to, special price to date, special to date, discount to`,
  salePeriod: 'sale period, sale price effective date',
  currency: 'currency, currency code',
  handle: 'handle, url handle, slug, url key, url rewritten, product url',
  id: 'id, source id',
  sku: 'variant sku, sku, product code, item code, item number, article number, reference',
  description: 'body html, description, long description, body',
  summary: 'short description, summary',
  category: `product category, categories, category, standardized product type, standard product type,
    category path, category 1 name, category name`,
  subcategory: 'subcategory, subcategories, subcategory name',
  type: 'type, custom product type, collection, collection title',
  tags: 'tags, tag, keywords',
  stock: `variant inventory qty, variant inventory quantity, inventory quantity, stock, stock quantity, stock qty,
    stock level, quantity, qty, inventory, on hand, quantity on hand, available quantity, quantity available,
    current quantity, current stock, quantity in stock, units in stock, stock on hand, stock count`,
  inStock: 'in stock, stock status, availability, available, available for order',
  soldOut: 'sold out, out of stock',
  tracker: `variant inventory tracker, inventory tracker, variant manage inventory, manage stock,
    track inventory`,
  backorders: `variant inventory policy, continue selling when out of stock, backorders allowed, backorders,
    allow backorders, variant allow backorder`,
  pictures: `image src, image url, images, pictures, image, picture, image urls, image link, photo, photos,
    hosted image urls, base image, thumbnail, additional images, additional image link`,
  picturePosition: 'image position',
  variantPicture: 'variant image, variant image url',
  published: `published, published on online store, active, enabled, visible, online, live, public, publish,
    for sale, show price`,
  hidden: `hidden, hide, draft, private, archived, disabled, inactive, unpublished, deleted, discontinued`,
  status: 'status, post status, visibility',
  listed: 'listed, visibility in catalog, visibility in catalogue, catalog visibility',
  parent: 'parent',
  group: 'group id, parent sku, parent id',
  variantName: 'variant title, variant name',
  variants: 'configurable variations',
  members: 'grouped products, associated skus',
  storeView: 'store view code',
  brand: 'vendor, brand, brands, manufacturer',
  specification: 'specification, specifications',
  service: 'service',
  color: 'color, colour',
  size: 'size',
  material: 'material',
  pattern: 'pattern',
  popularity: 'popularity',
  shop: 'shop, shop name',
} as const;

export type Field = keyof typeof ENGLISH;

/** For some fields, their headers with commas between them. */
export type HeaderTable = Partial<Record<Field, string>>;

/** The user's word on which column, by its header, gives a field. '' means that none does. */
export type ColumnMap = Partial<Record<Field, string>>;

export const FIELDS = Object.keys(ENGLISH) as Field[];

/** Every column of these fields counts: any one may hide a product. Of the others, only the best column does. */
export const MANY_COLUMNS = new Set<Field>(['published', 'hidden', 'status', 'inStock', 'pictures']);

/** Their headers may name a currency, as in `Price (EUR)`. */
export const MONEY = new Set<Field>(['price', 'salePrice', 'compareAtPrice', 'discountAmount']);

export const SALE_PRICES: Field[] = ['salePrice', 'discountAmount', 'discountPercent', 'discountValue'];

/** These mean nothing without one of the other fields: "On sale" alone may as well mean "for sale". */
export const NEEDS: Partial<Record<Field, Field[]>> = {
  discountValue: ['discountType'],
  onSale: [...SALE_PRICES, 'compareAtPrice'],
  saleStarts: SALE_PRICES,
  saleEnds: SALE_PRICES,
  salePeriod: SALE_PRICES,
  subcategory: ['category'],
};

/** What a file can change without giving whole products. */
export const UPDATABLE: Field[] = [
  'price',
  'salePrice',
  'compareAtPrice',
  'stock',
  'inStock',
  'soldOut',
  'published',
  'hidden',
  'status',
  'listed',
];
