import { Injectable } from '@nestjs/common';
import { InvalidSaleError, isOutage, type SaleJob, SaleWarmup } from 'nestjs-preheat';
import { InvalidInputError, UnconfirmedWriteError } from '../http/faults.js';
import { ProductGroups } from './product-groups.js';
import type { WarmupRequest } from './warmup.schemas.js';

const IDS_IN_A_LABEL = 5;

interface Selection {
  keys: readonly unknown[] | undefined;
  label: string;
}

/** The library does not say at which of its steps it lost Postgres. */
const inDoubt = (error: unknown) =>
  isOutage(error) ? new UnconfirmedWriteError('List the warm-ups', error) : error;

/** Starts and cancels sales of the product cache, in the catalog's terms. */
@Injectable()
export class ProductSales {
  constructor(
    private readonly sales: SaleWarmup,
    private readonly groups: ProductGroups,
  ) {}

  async start({ productIds, categoryId, shopId, ...rest }: WarmupRequest): Promise<SaleJob> {
    const field = categoryId ? 'categoryId' : shopId ? 'shopId' : 'productIds';
    const selection =
      field === 'productIds'
        ? listed(productIds as unknown[] | undefined, rest.top)
        : await this.productsOf(field, categoryId ?? shopId);
    try {
      return await this.sales.start({ cache: 'product', ...selection, ...rest });
    } catch (error) {
      if (!(error instanceof InvalidSaleError)) throw inDoubt(error);
      throw new InvalidInputError({ field: error.field.replace(/^keys/, field), message: error.fault });
    }
  }

  cancel(id: string): Promise<SaleJob | undefined> {
    return this.sales.cancel(id).catch((error: unknown) => {
      throw inDoubt(error);
    });
  }

  private async productsOf(field: keyof ProductGroups, id = ''): Promise<Selection> {
    const group = this.groups[field];
    const name = await group.nameOf(id);
    if (name === undefined) throw new InvalidInputError({ field, message: `names no ${group.name}` });
    return { keys: await group.keysOf(id), label: `The ${group.name} ${name}` };
  }
}

function listed(ids: readonly unknown[] | undefined, top = 0): Selection {
  if (!ids) return { keys: undefined, label: `The top ${top.toLocaleString('en')} products` };
  const more =
    ids.length > IDS_IN_A_LABEL ? ` and ${(ids.length - IDS_IN_A_LABEL).toLocaleString('en')} more` : '';
  const named = ids.slice(0, IDS_IN_A_LABEL).map((id) => JSON.stringify(id).replaceAll('"', ''));
  return { keys: ids, label: `${ids.length === 1 ? 'Product' : 'Products'} ${named.join(', ')}${more}` };
}
