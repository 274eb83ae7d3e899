import { type EntityManager, In } from 'typeorm';
import { otherCategoryFaults } from '../categories/other-categories.js';
import { type FieldFault, InvalidInputError } from '../http/faults.js';
import { optionsKey } from './options.js';
import { isPictureAddress } from './pictures.js';
import { Product } from './product.entity.js';
import type { AdminProduct, ProductChange } from './product.schemas.js';

/**
 * Refuses what a shopper could not see or pick. It checks only what is new: a fault that SQL has stored must not
 * stop a client that sends the product back with another field changed.
 */
export async function checkProduct(
  manager: EntityManager,
  change: ProductChange & { id?: string },
  stored?: AdminProduct,
): Promise<void> {
  const faults = [
    ...pictureFaults(change, stored),
    ...twinFaults(change, stored),
    ...(await memberFaults(manager, change, stored)),
    ...(await otherCategoryFaults(manager, change, stored)),
  ];
  if (faults.length > 0) throw new InvalidInputError(...faults);
}

function picturesIn({
  pictures,
  variants = [],
}: Pick<ProductChange, 'pictures'> & { variants?: { picture?: string | null }[] }) {
  return [
    ...(pictures ?? []).map((address, at) => ({ address, field: `pictures.${at}` })),
    ...variants.flatMap(({ picture }, at) =>
      typeof picture === 'string' ? { address: picture, field: `variants.${at}.picture` } : [],
    ),
  ];
}

function pictureFaults(change: ProductChange, stored?: AdminProduct): FieldFault[] {
  const known = new Set(picturesIn(stored ?? {}).map(({ address }) => address));
  const message = 'must be an address such as "https://example.com/mug.jpg", or a path such as "/mug.jpg"';
  return picturesIn(change).flatMap(({ address, field }) =>
    known.has(address) || isPictureAddress(address) ? [] : { field, message },
  );
}

function twinFaults({ variants = [] }: ProductChange, stored?: AdminProduct): FieldFault[] {
  const storedKeys = new Map(stored?.variants.map(({ id, options }) => [id, optionsKey(options)]));
  const listed = variants.map(({ id, options }, at) => {
    const before = storedKeys.get(id ?? '');
    const key = options === undefined ? before : optionsKey(options);
    return { key, isNew: key !== before, at, name: id === undefined ? `variants.${at}` : `variant ${id}` };
  });

  const holders = new Map(listed.flatMap(({ key, isNew, name }) => (isNew ? [] : [[key, name]])));
  return listed.flatMap(({ key, isNew, at, name }) => {
    if (!key || !isNew) return [];
    const holder = holders.get(key);
    if (holder === undefined) holders.set(key, name);
    const message = `are those of ${holder}. Add an option that tells the two apart`;
    return holder === undefined ? [] : { field: `variants.${at}.options`, message };
  });
}

async function memberFaults(
  manager: EntityManager,
  change: ProductChange & { id?: string },
  stored?: AdminProduct,
): Promise<FieldFault[]> {
  const ids = change.memberIds ?? [];
  if (ids.length === 0) return [];
  const members = await manager.find(Product, {
    select: { id: true, memberIds: true },
    where: { id: In(ids) },
  });
  const isGroup = new Map(members.map(({ id, memberIds }) => [id, Boolean(memberIds?.length)]));

  const faultOf = (id: string, at: number) => {
    if (ids.indexOf(id) < at) return 'is listed twice';
    if (stored?.memberIds?.includes(id)) return undefined;
    if (id === (stored ?? change).id) return 'names the group itself';
    if (!isGroup.has(id)) return 'names no product';
    return isGroup.get(id) ? 'names another group. List its members instead' : undefined;
  };
  return ids.flatMap((id, at) => {
    const message = faultOf(id, at);
    return message ? { field: `memberIds.${at}`, message } : [];
  });
}
