import { InvalidInputError } from '../http/faults.js';
import type { AdminProduct, VariantInput } from './product.schemas.js';

export const FIELDS = ['saleStartsAt', 'saleEndsAt'] as const;
type Field = (typeof FIELDS)[number];

export type Times = Pick<VariantInput, Field>;
type Given = Pick<VariantInput, Field | 'salePrice'>;
type Stored = Pick<AdminProduct, Field | 'salePrice'>;
type Time = Date | string | null | undefined;

const NO_TIMES = { saleStartsAt: null, saleEndsAt: null };
export const NO_SALE: Stored = { salePrice: null, ...NO_TIMES };

const instant = (time: Time) => (time ? new Date(time).getTime() : null);
export const isSame = (one: Time, other: Time) => instant(one) === instant(other);
export const haveSameTimes = (one: Stored, other: Stored) =>
  FIELDS.every((field) => one[field] === other[field]);

export function timesOf(sale: Given | Stored, isWanted: (field: Field) => boolean = () => true): Times {
  const fields = FIELDS.filter((field) => sale[field] !== undefined && isWanted(field));
  return Object.fromEntries(fields.map((field) => [field, sale[field] ? new Date(sale[field]) : null]));
}

/** One row's sale, and what a change says of it. `path` is where the change says it. */
export class SaleEdit {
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
    return !isRepeated || given.saleEndsAt === undefined || this.changesTimes;
  }

  get wasOver(): boolean {
    return this.hasEnded(this.stored);
  }

  get isUnfinished(): boolean {
    return this.hasPrice && !this.wasOver;
  }

  hasEnded({ saleEndsAt }: Times | Stored): boolean {
    return (instant(saleEndsAt) ?? Infinity) <= this.now;
  }

  changes(field: Field): boolean {
    return this.given[field] !== undefined && !isSame(this.given[field], this.stored[field]);
  }

  get changesTimes(): boolean {
    return FIELDS.some((field) => this.changes(field));
  }

  /** The times to write. Those of a sale that is over or called off do not outlast it. */
  resolve(fromProduct: Times = {}): Times {
    const { given, stored } = this;
    const isCalledOff = given.salePrice === null && stored.salePrice !== null;
    if (isCalledOff && !this.changesTimes) return NO_TIMES;

    const startsAfresh =
      isCalledOff || (this.wasOver && (this.hasPrice ? this.hasNewPrice : this.changesTimes));
    const times = { ...(startsAfresh && NO_TIMES), ...timesOf(given), ...fromProduct };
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
