import type { DataSource, EntityManager } from 'typeorm';
import { Category } from '../categories/category.entity.js';
import { insertRow } from '../database/write-rows.js';
import { optionsOf } from '../products/options.js';
import { ProductVariant } from '../products/product-variant.entity.js';
import { Product } from '../products/product.entity.js';
import { Review } from '../reviews/review.entity.js';
import { Shop } from '../shops/shop.entity.js';
import { pictureName } from './drawings.js';
import { SAMPLE_CATALOG, SAMPLE_PARENTS, SAMPLE_SERVICE, type SampleProduct } from './sample-catalog.js';

const WEEK_MS = 7 * 24 * 60 * 60 * 1000;

/** Fills an empty database with a small kitchenware catalog, marked so that the first real import replaces it. */
export function seedSample(dataSource: DataSource): Promise<void> {
  return dataSource.transaction(async (manager) => {
    const categoryIds = new Map<string | undefined, string>();
    for (const { shop, categories } of SAMPLE_CATALOG) {
      const shopId = await insertRow(manager.getRepository(Shop), { ...shop, isSample: true });
      for (const [name, products] of Object.entries(categories)) {
        const parentId = categoryIds.get(SAMPLE_PARENTS[name]);
        const categoryId = await insertRow(manager.getRepository(Category), {
          name,
          parentId,
          isSample: true,
        });
        categoryIds.set(name, categoryId);
        for (const product of products) await insertProduct(manager, product, { shopId, categoryId });
      }
    }
  });
}

async function insertProduct(
  manager: EntityManager,
  sample: SampleProduct,
  place: Pick<Product, 'shopId' | 'categoryId'>,
): Promise<void> {
  const { thing, colours, sizes: _sizes, soldOutColour: _soldOut, reviews, ...fields } = sample;
  const variants = variantsOf(sample);
  const productId = await insertRow(manager.getRepository(Product), {
    ...fields,
    ...place,
    isSample: true,
    handle: thing,
    ...(variants.length > 0 && {
      compareAtPrice: null,
      stock: variants.reduce((total, { stock }) => total + (stock ?? 0), 0),
    }),
    ...(sample.salePrice && { saleStartsAt: new Date(), saleEndsAt: new Date(Date.now() + 4 * WEEK_MS) }),
    options: optionsOf({ variants }),
    color: colours.map(capitalised).join(', '),
    size: sample.sizes && Object.keys(sample.sizes).join(', '),
    pictures: colours.map((colour) => pictureOf(sample, colour)),
    service: SAMPLE_SERVICE,
    popularity: String(reviews.length),
  });

  await manager.insert(
    ProductVariant,
    variants.map((variant) => ({ ...variant, productId })),
  );
  await manager.insert(
    Review,
    reviews.map(([rating, body], age) => ({
      productId,
      rating,
      body,
      createdAt: new Date(Date.now() - age * WEEK_MS),
    })),
  );
}

function variantsOf(sample: SampleProduct): Partial<ProductVariant>[] {
  const { thing, colours, stock } = sample;
  const sizes: [string | undefined, string][] = sample.sizes
    ? Object.entries(sample.sizes)
    : [[undefined, sample.price]];
  const variants = colours.flatMap((colour) =>
    sizes.map(([size, price], index) => ({
      sku: `${thing}-${colour}-${index + 1}`.toUpperCase(),
      options: { Colour: colours.length > 1 ? capitalised(colour) : undefined, Size: size },
      price,
      compareAtPrice: price === sample.price ? sample.compareAtPrice : null,
      stock: colour === sample.soldOutColour ? 0 : stock,
      picture: pictureOf(sample, colour),
    })),
  );
  return variants.length > 1 ? variants : [];
}

const pictureOf = ({ thing }: SampleProduct, colour: string) => `/sample/${pictureName(thing, colour)}`;
const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);
