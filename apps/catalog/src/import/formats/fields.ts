/** The headers that give each field, best first, in lower case and without spaces or punctuation. */
const HEADERS = {
  name: 'name title productname producttitle itemname product item',
  price: 'variantprice price regularprice sellingprice productprice unitprice retailprice listprice',
  salePrice: 'saleprice specialprice discountprice discountedprice',
  compareAtPrice:
    'variantcompareatprice compareatprice regularprice originalprice oldprice listprice msrp rrp',
  saleStarts: 'datesalepricestarts',
  saleEnds: 'datesalepriceends',
  currency: 'currency currencycode',
  handle: 'handle urlhandle slug',
  id: 'id productid sourceid',
  sku: 'variantsku sku productsku productcode itemnumber articlenumber',
  description: 'bodyhtml description productdescription longdescription body',
  summary: 'shortdescription summary',
  category: 'productcategory categories category standardizedproducttype standardproducttype categorypath',
  type: 'type customproducttype producttype collection',
  stock: 'variantinventoryqty inventoryquantity stock stockquantity quantity qty inventory',
  inStock: 'instock stockstatus availability',
  tracker: 'variantinventorytracker inventorytracker',
  backorders: 'variantinventorypolicy continuesellingwhenoutofstock backordersallowed',
  pictures:
    'imagesrc productimageurl images pictures image picture imageurl imageurls imagelink photo photos',
  picturePosition: 'imageposition',
  variantPicture: 'variantimage variantimageurl',
  published: 'published publishedononlinestore active enabled',
  status: 'status',
  parent: 'parent',
  members: 'groupedproducts',
  brand: 'vendor brand brands manufacturer',
  specification: 'specification specifications',
  service: 'service',
  color: 'color colour',
  size: 'size',
  popularity: 'popularity',
  shop: 'shop shopname',
} as const;

export type Field = keyof typeof HEADERS;

/** The user's word on which column, by its header, gives a field. '' means that none does. */
export type ColumnMap = Partial<Record<Field, string>>;

export const FIELDS = Object.keys(HEADERS) as Field[];

export const headersOf = (field: Field): string[] => HEADERS[field].split(' ');

export const normalizeHeader = (header: string): string =>
  header
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

/** A field by its own name, in any case, or by a header that gives it: `title` is `name`. */
export function fieldNamed(name: string): Field | undefined {
  const wanted = normalizeHeader(name);
  return (
    FIELDS.find((field) => field.toLowerCase() === wanted) ??
    FIELDS.find((field) => headersOf(field).includes(wanted))
  );
}
