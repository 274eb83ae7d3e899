import { expect, it } from '@jest/globals';
import { etagOf, etagOfJoin } from './etag.js';

it('gives each of many similar joins an ETag of its own', () => {
  const tags = Array.from({ length: 400 }, (_, at) => etagOf(Buffer.from(String(at))));
  const joins = tags.flatMap((first) => tags.map((second) => etagOfJoin([first, ',', second])));

  expect(new Set(joins).size).toBe(400 * 400);
});

it('tells where one text of a join ends and the next begins', () => {
  const joins = [['ab', 'c'], ['a', 'bc'], ['abc'], ['abc', ''], ['', 'abc']].map(etagOfJoin);

  expect(new Set(joins).size).toBe(5);
  expect(joins[0]).toMatch(/^"[\w-]{15}"$/);
});
