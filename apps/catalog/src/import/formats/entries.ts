import type { ImportReport } from '../import-report.js';
import type { ProductRow } from './product-row.js';

export interface Offer {
  price?: string;
  compareAtPrice?: string;
  currency?: string;
  stock?: number;
}

interface Entry {
  line: number;
  /** Why the row is skipped. It is staged all the same, so that what it stands for is not taken as missing. */
  problem?: string;
}

export interface ProductEntry extends Entry, Offer {
  /** The names by which other rows point at this one. Earlier ones win a tie with another product's. */
  refs?: string[];
  handle?: string;
  sourceId?: string;
  sku?: string;
  name?: string;
  /** The handle it gets if it has none. */
  slug?: string;
  shop?: string;
  /** The path from the top category down, joined by `>`. */
  category?: string;
  published?: boolean;
  description?: string;
  pictures?: string[];
  specification?: Record<string, string>;
  service?: string;
  color?: string;
  size?: string;
  popularity?: number;
  /** The real names of options that its variants know only by their number. */
  optionNames?: Record<string, string>;
  /** The refs of the products that a grouped product is made of. */
  members?: string[];
}

export interface VariantEntry extends Entry, Offer {
  parent: string;
  sku?: string;
  /** Undefined for a variant that is not for sale. If it is stored, it is removed. */
  options?: Record<string, string>;
  picture?: string;
}

export interface PictureEntry extends Entry {
  parent: string;
  position?: number;
  url: string;
}

/** What a batch of rows says. Rows of one product may lie far apart, so Postgres puts them together. */
export class Entries {
  readonly products: ProductEntry[] = [];
  readonly variants: VariantEntry[] = [];
  readonly pictures: PictureEntry[] = [];
}

/** The parts of a product that a file may have no column for. An import leaves those as they are. */
export type Part =
  | 'category'
  | 'color'
  | 'compareAtPrice'
  | 'description'
  | 'pictures'
  | 'popularity'
  | 'service'
  | 'size'
  | 'specification'
  | 'stock'
  | 'variantPicture'
  | 'variants';

export type Parts = Partial<Record<Part, boolean>>;

export interface Format {
  name: ImportReport['format'];
  gives: Parts;
  read(row: ProductRow, into: Entries): void;
}
