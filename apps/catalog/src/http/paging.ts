import type { ApiQueryOptions } from '@nestjs/swagger';
import { type Answer, ReadyBody } from 'nestjs-preheat';
import { z } from 'zod';
import { InvalidInputError } from './faults.js';
import type { QueryString } from './read-route.js';

const DEFAULT_LIMIT = 24;
const MAX_LIMIT = 100;
const MAX_PAGE = 10_000_000;

export interface Paging {
  page: number;
  limit: number;
}

export const PAGING_QUERY: ApiQueryOptions[] = [
  { name: 'page', schema: { type: 'integer', minimum: 1, maximum: MAX_PAGE, default: 1 } },
  { name: 'limit', schema: { type: 'integer', minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT } },
];

export const pageOf = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), page: z.int(), limit: z.int(), total: z.int() });

export function parsePaging(query: QueryString): Paging {
  return {
    page: wholeNumber(query, 'page', MAX_PAGE) ?? 1,
    limit: wholeNumber(query, 'limit', MAX_LIMIT) ?? DEFAULT_LIMIT,
  };
}

function wholeNumber(query: QueryString, field: string, max: number): number | undefined {
  const given = query[field];
  if (given === undefined) return undefined;
  const value = /^\d+$/.test(String(given)) ? Number(given) : 0;
  if (value >= 1 && value <= max) return value;
  throw new InvalidInputError({ field, message: `must be a whole number from 1 to ${max}` });
}

/** `{ items, …rest }`, with the items' ready bytes joined in unparsed. Absent ones are left out. */
export function itemsBody(items: readonly Pick<Answer<unknown>, 'body'>[], rest: object): ReadyBody {
  const parts: (ReadyBody | string)[] = ['{"items":['];
  for (const { body } of items) {
    if (body && parts.length > 1) parts.push(',');
    if (body) parts.push(body);
  }
  return ReadyBody.join([...parts, `],${JSON.stringify(rest).slice(1)}`]);
}
