import { expect, it } from '@jest/globals';
import { migrationFor } from './savings.js';

const paying = (table: string) => ({
  table,
  hasTrigger: false,
  writes: 0,
  hits: 1,
  misses: 1,
  bypasses: 0,
  spentMs: 1,
  savedMs: 1,
  differences: 0,
});

it('gives an application on TypeORM a class to extend', () => {
  expect(migrationFor([paying('public.tags')], true)).toBe('preheatMigration(["public.tags"])');
});

it("gives any other a command, in which a table's name stays text", () => {
  expect(migrationFor([paying('public.tags'), paying("public.Ann's $list")], false)).toBe(
    String.raw`npx nestjs-preheat sql --tables 'public.Ann'\''s $list,public.tags'`,
  );
});
