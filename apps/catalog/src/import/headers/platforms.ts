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
  /** Columns that look as if they decided a price, hid a product or counted its stock, and are known not to. */
  harmless?: RegExp;
  /** Columns that go into the specification. The pattern captures the label. */
  facts?: RegExp;
  /** Turns its own codes into the usual words: the key of a column, what to find in its cells, and what to put. */
  rewrites?: [column: RegExp, found: RegExp, replacement: string][];
  /** The columns whose counts add up to the stock. */
  stockByLocation?: RegExp;
  /** A product's row lists all the values of an option, with this between them. */
  betweenChoices?: string;
  /** Its variants have only that list, and their SKUs share a cell in the same way. */
  hasNoVariantRows?: boolean;
  /** The rows of one name are one product. This is what it calls the variant of a product that has no others. */
  soleVariant?: string;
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

export const UNESCAPED_COMMA = /(?<!\\),/;

const FEED = {
  headers: {
    category: 'product type, google product category, fb product category',
    stock: 'quantity to sell on facebook, sell on google quantity',
  },
  harmless:
    /^(?:auto pricing|display ads|promotion id|availability date|expiration date|custom|size|multipack)|product category$/,
  numbersCategories: true,
};

/** The first that fits is taken. */
const TABLE = {
  wix: {
    title: 'a Wix export',
    marks: [
      ['fieldtype', 'handleid'],
      ['fieldtype', 'handle'],
    ],
    headers: {
      id: 'handle id',
      type: 'field type',
      description: 'plain description',
      category: 'collection, category slugs',
      pictures: 'media',
    },
    harmless:
      /^(?:pre order|additional info|custom text|modifier|ribbon|weight|package|base unit|total units)/,
    rewrites: [
      // A picture is the id of a file on Wix's host, and a colour comes as `#ff0000:Red`.
      [
        /^(?:productimageurl|media)$/,
        /(^|;)\s?([\w~-]+(?:\.\w+)?)(?=;|$)/g,
        '$1https://static.wixstatic.com/media/$2',
      ],
      [/^productoption(?:description|choices)/, /(?:#[\da-f]{3,8}|rgba?\([\d., ]{1,30}\)):/gi, ''],
    ],
    betweenChoices: ';',
    betweenCategories: /;/,
    typeIsKind: true,
  },
  etsy: {
    title: 'an Etsy export',
    marks: [['variation1values'], ['currencycode', 'materials', 'image1'], ['wahrungscode', 'materialien']],
    headers: { id: 'listing id', material: 'materials, Materialien' },
    rewrites: [[/^tags$/, /_/g, ' ']],
    betweenChoices: ',',
    hasNoVariantRows: true,
  },
  square: {
    title: 'a Square export',
    marks: [
      ['squareonlineitemvisibility'],
      ['itemname', 'variationname'],
      ['itemname', 'token'],
      ['itemname', 'pickupenabled'],
    ],
    headers: {
      salePrice: 'online sale price',
      variantName: 'variation name',
      category: 'categories, category, reporting category',
      status: 'square online item visibility',
      inStock: 'sellable',
    },
    // "Price Main" and "Enabled Main" are for the till at the location Main.
    harmless:
      /^(?:price|enabled|stock alert|stockable|modifier set|tax|weight|skip detail|auto add|default)\b| enabled$/,
    rewrites: [
      [/visibility$/, /^hidden$/i, 'unlisted'],
      [/visibility$/, /^unavailable$/i, 'hidden'],
      [/categor/, / \([A-Z\d]{24}\)/g, ''],
    ],
    stockByLocation: /^current quantity\b/,
    soleVariant: 'regular',
    betweenCategories: UNESCAPED_COMMA,
    typeIsKind: true,
  },
  medusa: {
    title: 'a Medusa export',
    marks: [['producthandle', 'producttitle']],
    harmless: /discountable|^(?:variant )?price /,
    pricesInEveryCurrency: true,
  },
  squarespace: {
    title: 'a Squarespace export',
    marks: [['hostedimageurls'], ['producturl', 'productpage'], ['producturl', 'optionname1']],
    betweenCategories: UNESCAPED_COMMA,
    betweenLevels: /\//,
    typeIsKind: true,
  },
  magento: {
    title: 'a Magento export',
    marks: [['attributesetcode'], ['productonline'], ['configurablevariations'], ['sku', 'qty', 'isinstock']],
    harmless:
      /^(?:use config|bundle|map|msrp|display product options|hide from product page) ?|increments|gift|(?:stock|cart) qty|qty decimal|stock below|^(?:new|custom design) (?:from|to)/,
    rewrites: [
      [/^visibility$/, /^1$/, 'not visible individually'],
      [/^visibility$/, /^2$/, 'catalog'],
      [/^visibility$/, /^3$/, 'search'],
      [/^visibility$/, /^4$/, 'catalog, search'],
    ],
    betweenCategories: UNESCAPED_COMMA,
    betweenLevels: /^\s*default category(?:\/|\s*$)|(?<!\\)\//i,
    typeIsKind: true,
  },
  prestashop: {
    title: 'a PrestaShop export',
    marks: [['pricetaxexcluded'], ['pricetaxexcl'], ['urlrewritten'], ['pricetaxexcludedorpricetaxincluded']],
    // Its "On sale" only shows a badge, and its unit price is the price per kilo or litre.
    harmless:
      /^(?:on sale|unit price|base price|price tax excl\w*|available online only|out of stock|delete ex|expiration date|text when)|stock (?:level|management)|on stock|minimal|email|warehouse/,
    headers: { onSale: '', soldOut: '', backorders: 'out of stock action, action when out of stock' },
    // 2 stands for the shop's default, which is to refuse orders.
    rewrites: [[/^(?:outofstockaction|actionwhenoutofstock)$/, /^2$/, '0']],
    betweenCategories: /[,|]/,
    numbersCategories: true,
  },
  meta: { title: 'a Meta catalog', marks: [['quantitytosellonfacebook'], ['fbproductcategory']], ...FEED },
  google: {
    title: 'a Google Merchant feed',
    marks: [['itemgroupid'], ['imagelink', 'link'], ['googleproductcategory'], ['salepriceeffectivedate']],
    ...FEED,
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
    harmless: /^(?:(?:compare at )?price|google shopping) |metafield|grams|weight/,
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
    harmless: /^(?:low stock|position|is featured|allow customer|sold indiv|download)/,
    headers: {
      price: 'Prix de base',
      salePrice: 'Prix de vente',
      stock: 'Inventario',
      inStock: 'Existencias',
    },
    facts:
      /^((?:weight|length|width|height|gewicht|länge|breite|höhe|poids|longueur|largeur|hauteur|peso|longitud|anchura|altura|comprimento|largura|重量|长度|宽度|高度|長さ|幅|高さ) ?\(.+\))$/i,
    betweenCategories: UNESCAPED_COMMA,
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
