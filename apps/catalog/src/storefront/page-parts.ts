import type { Answer } from 'nestjs-preheat';
import type { CategoryDetail, CategoryLink } from '../categories/category.schemas.js';
import { canonicalId } from '../http/ids.js';
import type { ProductDetail } from '../products/product.schemas.js';

export const valuesOf = <Value>(answers: readonly Answer<Value>[]) =>
  answers.flatMap(({ value }) => value ?? []);

/** From the top level down to the category itself. */
export const trailTo = (category?: CategoryDetail): CategoryLink[] =>
  category ? [...category.ancestors, category] : [];

/** Plain SQL can leave a null or a zero among them. */
export const memberIdsOf = ({ memberIds }: ProductDetail) =>
  (memberIds ?? []).flatMap((id) => canonicalId(String(id)) ?? []);
