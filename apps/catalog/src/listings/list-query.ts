import type { ApiQueryOptions } from '@nestjs/swagger';
import { z } from 'zod';
import { InvalidInputError } from '../http/faults.js';
import * as field from '../http/fields.js';
import { pageOf, PAGING_QUERY } from '../http/paging.js';
import type { QueryString } from '../http/read-route.js';

const MAX_SEARCH_LENGTH = 200;
const MAX_SKU_LENGTH = 255;

const SORTS = ['price', '-price', 'newest', 'popular'] as const;
export type Sort = (typeof SORTS)[number];

const flag = z.enum(['true', 'false'], 'must be true or false').transform((given) => given === 'true');

/** A form sends its empty fields too. */
const unlessBlank = <Type extends z.ZodType>(type: Type) =>
  z.preprocess(
    (given) => (typeof given === 'string' ? given.replaceAll(/\s+/g, ' ').trim() || undefined : given),
    type.optional(),
  );

const publicParameters = z
  .object({
    q: unlessBlank(field.text(MAX_SEARCH_LENGTH)).describe(
      'Words to find in a product’s name, SKUs, categories, shop, tags, options, specification or description.',
    ),
    sort: unlessBlank(z.enum(SORTS, `must be one of ${SORTS.join(', ')}`)),
    minPrice: unlessBlank(field.price).describe(
      'The lowest price to include. All filters must hold for one variant, by the price that holds now.',
    ),
    maxPrice: unlessBlank(field.price).describe('The highest price to include.'),
    inStock: flag.describe('Whether the product, or one of its variants, is available.'),
    onSale: flag.describe('Whether the product, or one of its variants, is reduced now.'),
    sku: field
      .text(MAX_SKU_LENGTH)
      .min(1, 'must not be empty')
      .describe('The exact SKU of the product, or of one of its variants.'),
    shop: field.id,
    category: field.id,
    descendants: flag.describe('Include the categories below the one that is named.'),
  })
  .partial();

const adminParameters = publicParameters.extend({
  published: flag.optional().describe('False finds the drafts.'),
  listed: flag.optional().describe('False finds the products that are kept out of lists.'),
  searchOnly: flag.optional().describe('True finds the products that only a search shows.'),
});

/** Which products a list holds, and in what order. */
export type ListQuery = z.output<typeof adminParameters> & { withHidden?: true };

const PARAMETERS = [...Object.keys(publicParameters.shape), 'page', 'limit'];

/** Names a page by the parameters that count, unparsed, so that a repeated request is spared the parsing. */
export function listKey(query: QueryString): string {
  let key = '';
  for (const name of PARAMETERS) if (query[name] !== undefined) key += name + JSON.stringify(query[name]);
  return key;
}

export const productPageOf = <Item extends z.ZodType>(item: Item) =>
  pageOf(item).extend({
    totalCapped: z.literal(true).optional().describe('More products match. The list ends at `total`.'),
    correctedQuery: z.string().optional().describe('No product matched `q`, so this was searched for.'),
  });

export const parseListQuery = (query: QueryString): ListQuery => parse(publicParameters, query);

export const parseAdminListQuery = (query: QueryString): ListQuery => ({
  ...parse(adminParameters, query),
  withHidden: true,
});

function parse(parameters: z.ZodType<ListQuery>, query: QueryString): ListQuery {
  const { data, error } = parameters.safeParse(query);
  if (error) {
    throw new InvalidInputError(
      ...error.issues.map(({ path, message }) => {
        const name = path.join('.');
        return { field: name, message: Array.isArray(query[name]) ? 'must be given only once' : message };
      }),
    );
  }
  if (Number(data.minPrice) > Number(data.maxPrice))
    throw new InvalidInputError({ field: 'minPrice', message: 'must not be above maxPrice' });
  return data;
}

export const dependsOnPrice = ({ sort, minPrice, maxPrice, onSale }: ListQuery) =>
  sort === 'price' || sort === '-price' || (minPrice ?? maxPrice ?? onSale) !== undefined;

export const isSearch = ({ q, sku }: ListQuery) => (q ?? sku) !== undefined;

/** Whether the list is all the listed products of the catalog, a shop or a category, whose totals are kept. */
export function isWholeScope(query: ListQuery): boolean {
  const { q, sku, minPrice, maxPrice, inStock, onSale, withHidden, shop, category } = query;
  return (
    (q ?? sku ?? minPrice ?? maxPrice ?? inStock ?? onSale ?? withHidden ?? (shop && category)) === undefined
  );
}

/** For OpenAPI, less the parameter that a route takes from its path. */
export function describeList(kind: 'public' | 'admin', inPath?: 'shop' | 'category'): ApiQueryOptions[] {
  const { properties = {} } = z.toJSONSchema(kind === 'admin' ? adminParameters : publicParameters, {
    io: 'input',
    target: 'openapi-3.0',
  });
  const described = Object.entries(properties).map(([name, schema]) => {
    const { description, enum: values } = schema as { description?: string; enum?: string[] };
    return { name, description, required: false, schema: { type: 'string', enum: values } };
  });
  return [...described.filter(({ name }) => name !== inPath), ...PAGING_QUERY];
}
