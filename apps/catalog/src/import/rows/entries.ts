export type Options = Record<string, string>;

export interface Offer {
  /** The regular price. */
  price?: string;
  compareAtPrice?: string;
  salePrice?: string;
  saleStartsAt?: string;
  saleEndsAt?: string;
  /** What made the sale price, if a percentage did, for the variants that add to the price. */
  percentOff?: number;
  coinDecimals?: number;
  currency?: string;
  stock?: number;
  /** Not for sale, whatever the count. */
  soldOut?: boolean;
}

interface Entry {
  line: number;
  /** Why the row is skipped. It is staged all the same, so that what it stands for is not taken as missing. */
  problem?: string;
}

export interface ProductEntry extends Entry, Offer {
  /** The names by which other rows point at this one. Earlier ones win a tie with another product's. */
  refs?: string[];
  /** It only describes the product that its first ref names. Of several such rows, one is enough. */
  isHeading?: boolean;
  handle?: string;
  sourceId?: string;
  sku?: string;
  name?: string;
  /** The handle it gets if it has none. */
  slug?: string;
  shop?: string;
  /** One a line, each as the path from the top down, joined by `>`. */
  categories?: string;
  tags?: string[];
  published?: boolean;
  listed?: boolean;
  searchOnly?: boolean;
  /** It is unpublished only because it is sold as a variant or a member of another product. */
  isPart?: boolean;
  description?: string;
  pictures?: string[];
  specification?: Record<string, string>;
  service?: string;
  color?: string;
  size?: string;
  popularity?: number;
  /** If other rows turn out to be its variants, this row is one too, with these options and this picture. */
  ownOptions?: Options;
  ownPicture?: string;
  /** The real names of options that its variants know only by their number. */
  optionNames?: Record<string, string>;
  /** Its options in order. Without `values`, an option has those of its variants. */
  choices?: { name: string; values?: string[] }[];
  /** Unless rows give its variants, it has one for each combination of those values, with these SKUs. */
  combines?: boolean;
  variantSkus?: string[];
  /** The products in the file that are really its variants, by SKU. */
  children?: { sku: string; options: Options }[];
  /** The refs of the products that a grouped product is made of. */
  members?: string[];
}

export interface VariantEntry extends Entry, Offer {
  parent: string;
  sku?: string;
  /** The row's own title, if it has one. */
  name?: string;
  /** Undefined for a variant that is not for sale. If it is stored, it is removed. */
  options?: Options;
  /** The options that it comes in any value of. */
  anyOf?: string[];
  picture?: string;
  published?: boolean;
  /** Without a price of its own, it costs this much more than its product. */
  surcharge?: string;
}

export interface PictureEntry extends Entry {
  parent: string;
  /** Orders the pictures of one line. */
  number: number;
  position?: number;
  url: string;
}

/** What a batch of rows says. Rows of one product may lie far apart, so Postgres puts them together. */
export class Entries {
  readonly products: ProductEntry[] = [];
  readonly variants: VariantEntry[] = [];
  readonly pictures: PictureEntry[] = [];
  /** The rows that gave none of those. */
  readonly skips: Entry[] = [];

  get size(): number {
    return this.products.length + this.variants.length + this.pictures.length;
  }
}

/** The parts of a product that a file may have no column for. An import leaves those as they are. */
export type Part =
  | 'category'
  | 'color'
  | 'compareAtPrice'
  | 'description'
  | 'members'
  | 'pictures'
  | 'popularity'
  | 'sale'
  | 'service'
  | 'size'
  | 'soldOut'
  | 'specification'
  | 'stock'
  | 'tags'
  | 'variantPicture'
  | 'variants';

export type Parts = Partial<Record<Part, boolean>>;
