import { toKey } from '../values/words.js';
import type { HeaderTable } from './fields.js';

/** Where a platform's export departs from the general rules. All are read by the same code. */
export interface Platform {
  /** For the report. */
  title: string;
  /** Each list of header keys marks an export of it, if the file has all of them. */
  marks: string[][];
  /** Headers that mean something of their own here. '' means that no column gives the field. */
  headers?: HeaderTable;
  /** Columns that look as if they decided a price or hid a product, and are known not to. */
  harmless?: RegExp;
  /** Columns that go into the specification. The pattern captures the label. */
  facts?: RegExp;
  /** By a column's key, the words that digits stand for in it. */
  codes?: Record<string, Record<string, string>>;
  /** What stands between two categories. */
  betweenCategories?: RegExp;
  /** What stands between a category and its parent, beside `>`. */
  betweenLevels?: RegExp;
  /** `Type` holds "simple" or "physical", and so is no category. */
  typeIsKind?: boolean;
  /** A category may be given by its number on the platform, which means nothing here. */
  numbersCategories?: boolean;
  /** It exports a price in each of the shop's currencies, and any of them is right. */
  pricesInEveryCurrency?: boolean;
  lowerCaseHandles?: boolean;
  /** Elsewhere, a sale price of 0 means that there is no sale. */
  hasFreeSales?: boolean;
  /** It writes `\n` for a line break, `\,` for a comma and `&amp;` for an ampersand. */
  escapesText?: boolean;
}

const COMMA = /(?<!\\),/;

/** The first that fits is taken. */
const TABLE = {
  medusa: {
    title: 'a Medusa export',
    marks: [['producthandle', 'producttitle']],
    harmless: /discountable|^(?:variant )?price /,
    pricesInEveryCurrency: true,
  },
  squarespace: {
    title: 'a Squarespace export',
    marks: [['hostedimageurls'], ['producturl', 'productpage'], ['producturl', 'optionname1']],
    betweenCategories: COMMA,
    betweenLevels: /\//,
    typeIsKind: true,
  },
  magento: {
    title: 'a Magento export',
    marks: [['attributesetcode'], ['productonline'], ['configurablevariations'], ['sku', 'qty', 'isinstock']],
    harmless:
      /^(?:use config|bundle|map|msrp|display product options|hide from product page) ?|increments|gift|^(?:new|custom design) (?:from|to)/,
    codes: { visibility: { 1: 'not visible individually', 2: 'catalog', 3: 'search', 4: 'catalog, search' } },
    betweenCategories: COMMA,
    betweenLevels: /^\s*default category(?:\/|\s*$)|(?<!\\)\//i,
    typeIsKind: true,
  },
  prestashop: {
    title: 'a PrestaShop export',
    marks: [['pricetaxexcluded'], ['pricetaxexcl'], ['urlrewritten'], ['pricetaxexcludedorpricetaxincluded']],
    // Its "On sale" only shows a badge, and its unit price is the price per kilo or litre.
    harmless:
      /^(?:on sale|unit price|base price|price tax excl\w*|available online only|out of stock|delete ex|expiration date)/,
    headers: { onSale: '', soldOut: '' },
    betweenCategories: /[,|]/,
    numbersCategories: true,
  },
  google: {
    title: 'a Google Merchant feed',
    marks: [['itemgroupid'], ['imagelink', 'link'], ['googleproductcategory'], ['salepriceeffectivedate']],
    headers: { category: 'product type, google product category' },
    harmless: /^(?:auto pricing|display ads|promotion id|availability date|expiration date)/,
    numbersCategories: true,
  },
  shopify: {
    title: 'a Shopify export',
    marks: [
      ['variantprice'],
      ['urlhandle'],
      ['handle', 'option1value'],
      ['handle', 'bodyhtml'],
      ['handle', 'imagesrc'],
    ],
    // Prices for other markets. Shopify's own metafields are public; a shop's may be anything, costs included.
    harmless: /^(?:(?:compare at )?price|google shopping) |metafield/,
    facts: /^(.+) \(product\.metafields\.shopify\.[\w-]+\)$/,
    lowerCaseHandles: true,
  },
  woocommerce: {
    title: 'a WooCommerce export',
    marks: [
      ['type', 'regularprice'],
      ['type', 'tarifregulier'],
      ['type', 'prixdebase'],
      ['id', 'Typ', 'Regulärer Preis'].map(toKey),
      ['id', 'Tipo', 'Precio normal'].map(toKey),
      ['id', 'Tipo', 'Visibilidade no catálogo'].map(toKey),
      ['id', '类型', '常规售价'].map(toKey),
      ['id', 'タイプ', '標準価格'].map(toKey),
    ],
    headers: {
      price: 'Prix de base',
      salePrice: 'Prix de vente',
      stock: 'Inventario',
      inStock: 'Existencias',
    },
    facts:
      /^((?:weight|length|width|height|gewicht|länge|breite|höhe|poids|longueur|largeur|hauteur|peso|longitud|anchura|altura|comprimento|largura|重量|长度|宽度|高度|長さ|幅|高さ) ?\(.+\))$/i,
    betweenCategories: COMMA,
    typeIsKind: true,
    hasFreeSales: true,
    escapesText: true,
  },
  table: { title: 'a table', marks: [[]] },
} satisfies Record<string, Platform>;

export type PlatformName = keyof typeof TABLE;

export const PLATFORMS: Record<PlatformName, Platform> = TABLE;
export const PLATFORM_NAMES = Object.keys(TABLE) as PlatformName[];

export const recognisePlatform = (keys: ReadonlySet<string>): PlatformName =>
  PLATFORM_NAMES.find((name) => PLATFORMS[name].marks.some((marks) => marks.every((key) => keys.has(key)))) ??
  'table';
