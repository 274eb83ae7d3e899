import { expect, it } from '@jest/globals';
import { bearsToken } from '../../apps/catalog/src/http/bearer.js';
import * as field from '../../apps/catalog/src/http/fields.js';
import { parsePaging } from '../../apps/catalog/src/http/paging.js';
import { parseListQuery } from '../../apps/catalog/src/listings/list-query.js';
import { safeDescription } from '../../apps/catalog/src/storefront/safe-content.js';
import { slowInputOf } from '../support/linear-time.js';

const FIELDS = [field.name, field.id, field.price, field.time, field.count, field.rate];

// prettier-ignore
it.each<[string, (text: string) => unknown, string[], string[]?]>([
  ['Authorization', (authorization) => bearsToken({ authorization }, 'token'), [' ', 'a', 'a '], ['Bearer ']],
  ['a page number', (page) => parsePaging({ page }), ['0', '1', ' ']],
  ["a list's parameters", (q) => parseListQuery({ q, sku: q, minPrice: q, shop: q }), [' ', 'a', '1', '.']],
  ['a field', (text) => FIELDS.map((type) => type.safeParse(text)), ['0', '.', ' ', '\ud800'], ['', '2030-01-01T00:00:00.']],
  ['a description', safeDescription, ['<', '>', '<b>', '</b>', '</p>', '<a ', 'a ', 'a="', ' ', '=', '<!--', '<script>', '&#', '\n'], ['', '<a href=']],
])('reads %s in linear time', (_, read, pieces, ...[starts]) => {
  expect(slowInputOf(read, pieces, starts)).toBeUndefined();
});
