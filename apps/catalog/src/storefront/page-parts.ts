import type { Answer } from 'nestjs-preheat';
import type { CategoryDetail, CategoryLink } from '../categories/category.schemas.js';

export const valuesOf = <Value>(answers: readonly Answer<Value>[]) =>
  answers.flatMap(({ value }) => value ?? []);

/** From the top level down to the category itself. */
export const trailTo = (category?: CategoryDetail): CategoryLink[] =>
  category ? [...category.ancestors, category] : [];
