import { z } from 'zod';
import * as field from '../http/fields.js';
import { shopSchema } from '../shops/shop.schemas.js';

export const MAX_VARIANTS = 2_048;
const MAX_OPTIONS = 50;
const MAX_PICTURES = 250;
const MAX_CATEGORIES = 250;
const MAX_TAGS = 250;

const optionalText = z.string().nullable();
const attributes = z.record(z.string(), z.unknown());

const terms = {
  price: z.string().describe('While a sale holds, its price.'),
  compareAtPrice: optionalText.describe('While a sale holds, the regular price.'),
  stock: z.int32().nullable().describe('Null when not tracked.'),
  available: z.boolean(),
};

const variantOffer = z.object({ id: z.string(), sku: optionalText, ...terms });

const variant = variantOffer.extend({ options: attributes, picture: optionalText });

export const offerSchema = z
  .object({ id: z.string(), ...terms, currency: optionalText, variants: z.array(variantOffer) })
  .meta({ id: 'Offer' });

export const productSchema = z
  .object({
    id: z.string(),
    handle: optionalText,
    sku: optionalText,
    name: z.string(),
    description: optionalText.describe('As stored. Sanitise it before showing it as HTML.'),
    ...terms,
    currency: optionalText,
    pictures: z.array(z.string()),
    specification: attributes,
    service: optionalText,
    color: optionalText,
    size: optionalText,
    options: z
      .array(z.object({ name: z.string(), values: z.array(z.string()) }))
      .nullable()
      .describe('What a shopper picks from. A variant that leaves an option out comes in any of its values.'),
    memberIds: z.array(z.string()).nullable().describe('The products that a grouped product is made of.'),
    tags: z.array(z.string()),
    otherCategoryIds: z.array(z.string()).describe('The categories that it is in besides `category`.'),
    variants: z.array(variant),
    shop: shopSchema,
    category: z.object({ id: z.string(), name: z.string() }).nullable(),
  })
  .meta({ id: 'Product' });

const storedTerms = {
  price: z.string().describe('The regular price, also during a sale.'),
  compareAtPrice: optionalText,
  salePrice: optionalText,
  saleStartsAt: z.iso.datetime().nullable(),
  saleEndsAt: z.iso.datetime().nullable(),
  soldOut: z.boolean(),
};

export const adminProductSchema = productSchema
  .extend({
    ...storedTerms,
    variants: z.array(variant.extend(storedTerms)),
    published: z.boolean(),
    listed: z.boolean(),
    searchOnly: z.boolean(),
    popularity: optionalText,
  })
  .meta({ id: 'AdminProduct' });

const address = field.text(2_048).describe('An http or https address, or a path that begins with /.');
const label = field.text(255).nullable();

const writableTerms = {
  sku: label,
  price: field.price,
  compareAtPrice: field.price.nullable(),
  salePrice: field.price.nullable(),
  saleStartsAt: field.time.nullable().describe('Null: at once.'),
  saleEndsAt: field.time.nullable().describe('The first instant without the sale. Null: never.'),
  stock: z.int32().min(0).nullable(),
  soldOut: z.boolean().describe('Not available, whatever the stock.'),
};

const variantInput = z
  .strictObject({
    id: field.id.describe('Names a variant to keep and change. Leave it out to add one.'),
    options: field.jsonObject,
    ...writableTerms,
    picture: address.nullable(),
    available: z.boolean().describe('Ignored, so that a list that was read can be sent back.'),
  })
  .partial();

export const variantChangeSchema = variantInput
  .omit({ id: true })
  .meta({ example: { price: '52.00', stock: 8 } });

export const variantDraftSchema = variantChangeSchema
  .extend({ price: field.price })
  .meta({ example: { options: { Color: 'Cream', Size: '1.5 L' }, price: '48.00', stock: 10 } });

export const productChangeSchema = z
  .strictObject({
    shopId: field.id,
    categoryId: field.id.nullable(),
    otherCategoryIds: z
      .array(field.id)
      .max(MAX_CATEGORIES)
      .nullable()
      .describe('The categories that it is in besides `categoryId`.'),
    tags: z.array(field.text(255)).max(MAX_TAGS).nullable(),
    handle: field.text(255).min(1).nullable(),
    name: field.name,
    description: field.text(1_000_000).nullable(),
    ...writableTerms,
    currency: z
      .string()
      .regex(/^[a-z]{3}$/i, 'must be a three-letter code such as "USD"')
      .toUpperCase()
      .nullable(),
    pictures: z.array(address).max(MAX_PICTURES).nullable(),
    specification: field.jsonObject.nullable(),
    service: field.text(10_000).nullable(),
    color: label,
    size: label,
    options: z
      .array(z.strictObject({ name: field.text(255), values: z.array(field.text(255)).max(MAX_VARIANTS) }))
      .max(MAX_OPTIONS)
      .nullable(),
    memberIds: z.array(field.id).max(MAX_VARIANTS).nullable(),
    popularity: field.count.nullable(),
    published: z.boolean(),
    listed: z.boolean().describe('False: reachable by its address, but in no list or search.'),
    searchOnly: z.boolean().describe('True: found by a search, but in no other list.'),
    variants: z
      .array(variantInput)
      .max(MAX_VARIANTS)
      .describe(
        'The whole list: others are deleted. To change one alone, use /admin/products/{id}/variants/{variantId}.',
      ),
  })
  .partial()
  .meta({ example: { service: 'Free delivery', listed: true } });

export const productDraftSchema = productChangeSchema
  .extend({
    id: field.id.optional(),
    shopId: field.id,
    name: field.name,
  })
  .meta({
    example: {
      shopId: '1',
      name: 'Milk Pan',
      variants: [
        { options: { Size: '14 cm' }, price: '24.00', stock: 10 },
        { options: { Size: '16 cm' }, price: '29.00', stock: 4 },
      ],
    },
  });

export type ProductDetail = z.infer<typeof productSchema>;
export type AdminProduct = z.infer<typeof adminProductSchema>;
export type Offer = z.infer<typeof offerSchema>;
export type ProductDraft = z.infer<typeof productDraftSchema>;
export type ProductChange = z.infer<typeof productChangeSchema>;
export type VariantInput = z.infer<typeof variantInput>;
