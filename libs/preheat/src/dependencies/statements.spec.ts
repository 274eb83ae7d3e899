import { expect, it } from '@jest/globals';
import { generalize, InList } from './generalize.js';
import { Statements } from './statements.js';

it('gives lists of any length, and numbers in the text, one form', () => {
  const sql = `SELECT '$1 IN (2)' FROM t WHERE a IN ($1, $2) AND "b$1" IN (7,8) AND c = $3 AND d <> $3 LIMIT 5`;

  expect(generalize(sql, ['x', 'y', 'z'])).toEqual({
    text: `SELECT '$1 IN (2)' FROM t WHERE a IN ($1) AND "b$1" IN ($2::int8) AND c = $3 AND d <> $3 LIMIT $4::int8`,
    values: [new InList(['x', 'y']), new InList(['7', '8']), 'z', new InList(['5'])],
  });
});

it.each([
  `SELECT E'\\' IN (1)'`,
  "SELECT 1 -- it's\n IN (1)",
  'SELECT $a$ IN (1) $a$',
  'SELECT $1::float8, a IN ($1)',
])('leaves %j as it is', (text) => expect(generalize(text, [1])).toEqual({ text, values: [1] }));

it('remembers a bounded number of statements', async () => {
  const statements = new Statements({ schemaVersion: 1 });

  for (let n = 0; n < 2_100; n++) await statements.examine(`SAVEPOINT s${n}`, [], async () => []);

  expect(statements.size).toBe(2_000);
});
