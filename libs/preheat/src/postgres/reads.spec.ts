import { expect, it } from '@jest/globals';
import { mapReads } from './reads.js';

it.each([
  '«SELECT 1»',
  '/* ; */ «(SELECT 1) UNION (TABLE a)»; -- ;',
  `BEGIN; «SELECT ';', $a$;$a$ AS into, a.into FROM a»; «VALUES (1)»; COMMIT`,
  '«WITH a AS (SELECT update FROM b FOR UPDATE) SELECT delete FROM a»',
  '«WITH update AS (SELECT 1), delete (update) AS (SELECT 2) TABLE update»',
  'SELECT 1 INTO a',
  'WITH a AS MATERIALIZED (DELETE FROM b RETURNING id) SELECT id FROM a',
  'WITH a AS (SELECT 1) UPDATE b SET c = (SELECT 1)',
  'WITH a AS (SELECT 1) INSERT INTO b SELECT 1',
  'CREATE RULE a AS ON INSERT TO b DO (SELECT 1; SELECT 2)',
  'CREATE FUNCTION a() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END',
  '',
])('finds the reads in %s', (marked) => {
  expect(mapReads(marked.replaceAll(/[«»]/g, ''), (read) => `«${read}»`)).toBe(marked);
});
