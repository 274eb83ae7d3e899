import { InvalidInputError } from '../http/faults.js';
import type { AdminProduct, ProductChange, VariantInput } from './product.schemas.js';

/**
 * A row stores one sale, and goes by its own times alone. A change often names only a part of a sale, or puts the
 * times on the product and the prices on its variants. This works out the times that each row must get.
 */

const FIELDS = ['saleStartsAt', 'saleEndsAt'] as const;
type Field = (typeof FIELDS)[number];

type Times = Pick<VariantInput, Field>;
type Given = Pick<VariantInput, Field | 'salePrice'>;
type Stored = Pick<AdminProduct, Field | 'salePrice'>;
type Time = Date | string | null | undefined;

const NO_TIMES = { saleStartsAt: null, saleEndsAt: null };
const NO_SALE: Stored = { salePrice: null, ...NO_TIMES };

const instant = (time: Time) => (time ? new Date(time).getTime() : null);
const isSame = (one: Time, other: Time) => instant(one) === instant(other);
const haveSameTimes = (one: Stored, other: Stored) => FIELDS.every((field) => one[field] === other[field]);

function timesOf(sale: Given | Stored, isWanted: (field: Field) => boolean = () => true): Times {
  const fields = FIELDS.filter((field) => sale[field] !== undefined && isWanted(field));
  return Object.fromEntries(fields.map((field) => [field, sale[field] ? new Date(sale[field]) : null]));
}

/** One row's sale, and what a change says of it. `path` is where the change says it. */
class SaleEdit {
  constructor(
    readonly given: Given,
    readonly stored: Stored,
    private readonly now: number,
    private readonly path = '',
  ) {}

  get hasPrice(): boolean {
    return (this.given.salePrice === undefined ? this.stored.salePrice : this.given.salePrice) !== null;
  }

  /** A client that sends back what it read repeats the price together with its times. */
  get hasNewPrice(): boolean {
    const { given, stored } = this;
    if (!given.salePrice) return false;
    const isRepeated = stored.salePrice !== null && Number(given.salePrice) === Number(stored.salePrice);
    return !isRepeated || given.saleEndsAt === undefined || FIELDS.some((field) => this.changes(field));
  }

  get wasOver(): boolean {
    return this.hasEnded(this.stored);
  }

  hasEnded({ saleEndsAt }: Times | Stored): boolean {
    return (instant(saleEndsAt) ?? Infinity) <= this.now;
  }

  changes(field: Field): boolean {
    return this.given[field] !== undefined && !isSame(this.given[field], this.stored[field]);
  }

  /** The times to write. Those of a sale that is over or called off do not outlast it. */
  resolve(fromProduct: Times = {}): Times {
    const { given, stored } = this;
    if (given.salePrice === null && stored.salePrice !== null)
      return { ...NO_TIMES, ...timesOf(given, (field) => this.changes(field)) };

    const times = { ...(this.hasNewPrice && this.wasOver && NO_TIMES), ...timesOf(given), ...fromProduct };
    if (this.hasPrice) this.check({ ...timesOf(stored), ...times }, fromProduct);
    return times;
  }

  private check(next: Times, fromProduct: Times): void {
    const { given, stored, now } = this;
    const [start, end] = [instant(next.saleStartsAt) ?? -Infinity, instant(next.saleEndsAt) ?? Infinity];
    if (!this.hasNewPrice && FIELDS.every((field) => isSame(next[field], stored[field]))) return;
    const refuse = (field: Field, message: string) => {
      throw new InvalidInputError({ field: (field in fromProduct ? '' : this.path) + field, message });
    };

    if (end <= start) refuse('saleEndsAt', 'must be after saleStartsAt');

    const hasOtherPrice = this.hasNewPrice && Number(given.salePrice) !== Number(stored.salePrice);
    if (hasOtherPrice && end <= now && end === instant(stored.saleEndsAt))
      refuse(
        'saleEndsAt',
        'is the end of the last sale, which is over. Send a later time, or null for no end',
      );

    const holds = stored.salePrice !== null && (instant(stored.saleStartsAt) ?? now) <= now && !this.wasOver;
    const isAnother = Boolean(given.salePrice) || start >= (instant(stored.saleEndsAt) ?? Infinity);
    if (holds && start > now && isAnother) {
      const until = stored.saleEndsAt ? `until ${stored.saleEndsAt}` : 'with no end';
      refuse(
        'saleStartsAt',
        `would end the sale that holds now (${stored.salePrice}, ${until}), since one is stored at a time. ` +
          'Send this once that sale is over, or first end it by sending "salePrice": null',
      );
    }
  }
}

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
  if (variants.some((variant) => variant.hasPrice && !variant.wasOver)) {
    throw new InvalidInputError({
      field: 'salePrice',
      message: 'is set on the variants, and not on the product. Send "salePrice": null for each of them',
    });
  }
}

/** The variants that the product's times are meant for. */
function takersOfTimes(product: SaleEdit, variants: readonly SaleEdit[], areListed: boolean): Set<SaleEdit> {
  const priced = variants.filter((variant) => variant.hasNewPrice);
  if (product.hasPrice) return new Set(priced);

  const onSale = variants.filter((variant) => variant.hasPrice);
  const unfinished = onSale.filter((variant) => !variant.wasOver);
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

  const next = { ...timesOf(product.stored), ...own };
  if (product.hasEnded(next) && isSame(next.saleEndsAt, product.stored.saleEndsAt)) return {};
  return timesOf(next, (field) => {
    const [given, stored] = [variant.given[field], variant.stored[field]];
    const isOutdated =
      !variant.changes(field) && product.changes(field) && (variant.wasOver || !variant.hasNewPrice);
    if (given) return isOutdated || isSame(given, product.stored[field]);
    if (product.given[field] || product.changes(field)) return true;
    return next[field] !== null && (given === null || stored === null || variant.wasOver);
  });
}
