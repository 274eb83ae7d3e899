import { InvalidInputError } from '../http/faults.js';
import type { AdminProduct, ProductChange, VariantInput } from './product.schemas.js';
import { FIELDS, haveSameTimes, isSame, NO_SALE, SaleEdit, type Times, timesOf } from './sale-edit.js';

/**
 * A row stores one sale, and goes by its own times alone. A change often names only a part of a sale, or puts the
 * times on the product and the prices on its variants. This works out the times that each row must get.
 */

export interface SalePlan {
  /** The change, with the times that the product and each listed variant must get. */
  change: ProductChange;
  /** If it lists no variants, the stored ones whose sale it moves. */
  moved: ({ id: string } & Times)[];
}

/** Refuses a change that could mean several things, or that would end a sale unasked. `now` is Postgres's. */
export function planSales(change: ProductChange, stored: AdminProduct | undefined, now: number): SalePlan {
  const storedVariants = new Map(stored?.variants.map((variant) => [variant.id, variant]));
  const inputs: VariantInput[] = change.variants ?? [...storedVariants.keys()].map((id) => ({ id }));
  const product = new SaleEdit(change, stored ?? NO_SALE, now);
  const variants = inputs.map(
    (input, at) => new SaleEdit(input, storedVariants.get(input.id ?? '') ?? NO_SALE, now, `variants.${at}.`),
  );
  refuseEmptyCallOff(change, product, variants);
  refuseTimesOfTwoSales(product, variants);

  const own = product.resolve();
  const takers = takersOfTimes(product, variants, change.variants !== undefined);
  const times = variants.map((variant) =>
    variant.resolve(takers.has(variant) ? handDown(product, own, variant) : {}),
  );

  const planned = inputs.map((input, at) => ({ ...input, ...times[at] }));
  if (change.variants) return { change: { ...change, ...own, variants: planned }, moved: [] };
  const moved = planned.filter((_, at) => takers.has(variants[at] as SaleEdit)) as SalePlan['moved'];
  return { change: { ...change, ...own }, moved };
}

/** Beside a price or a list of variants, the null only repeats what the client read. */
function refuseEmptyCallOff(change: ProductChange, product: SaleEdit, variants: readonly SaleEdit[]): void {
  if (change.salePrice !== null || product.stored.salePrice !== null || (change.price ?? change.variants))
    return;
  if (variants.some((variant) => variant.isUnfinished)) {
    throw new InvalidInputError({
      field: 'salePrice',
      message: 'is set on the variants, and not on the product. Send "salePrice": null for each of them',
    });
  }
}

/** Times that are meant for the variants would also revive or move the sale that the product has itself. */
function refuseTimesOfTwoSales(product: SaleEdit, variants: readonly SaleEdit[]): void {
  if (product.given.salePrice !== undefined || !product.hasPrice || !product.changesTimes) return;
  if (variants.some((variant) => variant.hasNewPrice || (product.wasOver && variant.isUnfinished))) {
    throw new InvalidInputError({
      field: 'salePrice',
      message:
        `is ${product.stored.salePrice} on the product, which these times would apply to. ` +
        'Send it too, or null if they are for the variants alone',
    });
  }
}

/** The variants that the product's times are meant for. */
function takersOfTimes(product: SaleEdit, variants: readonly SaleEdit[], areListed: boolean): Set<SaleEdit> {
  const priced = variants.filter((variant) => variant.hasNewPrice);
  if (product.hasPrice) return new Set(priced);

  const onSale = variants.filter((variant) => variant.hasPrice);
  const unfinished = variants.filter((variant) => variant.isUnfinished);
  const hadTimes = product.stored.salePrice === null && !haveSameTimes(product.stored, NO_SALE);
  const followers = unfinished.filter(({ stored }) => hadTimes && haveSameTimes(stored, product.stored));
  if (priced.length + followers.length > 0) return new Set([...priced, ...followers]);

  // The times come alone, so they move the sale that the variants have.
  const setsTimes = FIELDS.some(
    (field) => product.given[field] && (product.changes(field) || !(areListed || product.wasOver)),
  );
  const moved = unfinished.length > 0 ? unfinished : onSale;
  if (!setsTimes) return new Set();
  if (moved.some(({ stored }) => !haveSameTimes(stored, moved[0]?.stored ?? stored))) {
    throw new InvalidInputError({
      field: product.given.saleStartsAt ? 'saleStartsAt' : 'saleEndsAt',
      message: 'must be set on the variants, whose sales have different times',
    });
  }
  return new Set(moved);
}

/** The product's times, less those that the variant has of its own. `own` is what the change writes to the product. */
function handDown(product: SaleEdit, own: Times, variant: SaleEdit): Times {
  if (product.hasPrice) return timesOf(product.given, (field) => variant.given[field] === undefined);

  const next = { ...timesOf(product.stored), ...own, ...timesOf(product.given) };
  if (product.hasEnded(next) && isSame(next.saleEndsAt, product.stored.saleEndsAt))
    return timesOf(next, (field) => product.changes(field));
  return timesOf(next, (field) => {
    const [given, stored] = [variant.given[field], variant.stored[field]];
    // A time that is merely sent back belongs to the sale from before.
    const isOutdated =
      !variant.changes(field) && product.changes(field) && (variant.wasOver || !variant.hasNewPrice);
    if (given) return isOutdated || isSame(given, product.stored[field]);
    if (product.given[field] || product.changes(field)) return true;
    // Times that were stored ahead of the prices only fill gaps.
    return next[field] !== null && (given === null || stored === null || variant.wasOver);
  });
}
