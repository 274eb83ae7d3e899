import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { EffectMap } from '../postgres/effects.js';
import { LONGEST_SQL } from '../postgres/tokens.js';
import { generalize, InList, textOf } from './generalize.js';
import { tablesNamedIn } from './table-names.js';

const shapeOf = (sql: string) => generalize(sql).shape.digest;

it('gives statements one shape if they differ only in literals, lengths of lists and comments', () => {
  const sql = (list: string, rest: string) => `SELECT "b$1" FROM t WHERE a IN (${list}) AND ${rest}`;
  const short = generalize(sql('$1', `b IN (7) AND c = $2 AND d = 'x' AND e = -1 /* one */`));
  const long = generalize(sql('$1, $2', `b IN (8,9) AND c = $3 AND d = 'it''s' AND e = -20 /* two */`));

  expect(long.shape.digest).toBe(short.shape.digest);
  expect(long.sample.text).toBe(sql('$1', `b IN (8) AND c = $2 AND d = 'it''s' AND e = -20  `));
  expect(long.valuesOf(['x', 'y', 'z'])).toEqual([new InList(['x', 'y']), 'z']);
  expect([1, 3, 4].map((slot) => long.literalsIn(slot))).toEqual([['8', '9'], ["it's"], ['-20']]);
});

it.each([
  ["SELECT 'soon'::date", "SELECT 'today'::date"],
  ["SELECT current_setting('app.a')", "SELECT current_setting('app.b')"],
  ['SELECT 1', "SELECT '1'"],
  ['SELECT $1::float8, a IN ($1)', 'SELECT $1::float8, a IN ($1, $2)'],
  [String.raw`SELECT E'\' FROM a --'`, String.raw`SELECT E'\' FROM b --'`],
  ['SELECT $a$ -- $a$ FROM a', 'SELECT $a$ -- $a$ FROM b'],
  ["SELECT /* /* */ ' */ 1 FROM a -- '", "SELECT /* /* */ ' */ 1 FROM b -- '"],
])('keeps %j apart from %j', (one, other) => expect(shapeOf(one)).not.toBe(shapeOf(other)));

it('shows no value in a label', () => {
  const { label } = generalize(String.raw`SELECT $x$a$x$, E'b\n', 'c now', 1e9, 007 /* d */ FROM t2`).shape;

  expect(label).toBe('SELECT ?, ?, ?, ?, ? FROM t2');
});

const PIECES =
  `' '' " E' \\ $$ $a$ $a $1 /* */ /**/ -- - ( ) , ; . 1 in update only from insert into select`.split(' ');
const piece = fc.constantFrom(...PIECES, ' ', '\n');

it('loses nothing but comments', () => {
  const text = fc.array(piece).map((pieces) => pieces.join(''));
  const rebuilt = (sql: string) => textOf(generalize(sql).shape.pieces, generalize(sql).variant);

  fc.assert(
    fc.property(text, (sql) => /--|\/\*/.test(sql) || rebuilt(sql) === sql),
    { seed: 1, numRuns: 2_000 },
  );
});

// The bound is far above what a busy machine needs, and far below what a pattern that backtracks does.
it('reads the longest SQL in linear time, whatever it repeats', () => {
  const repeated = fc.tuple(piece, fc.array(piece, { minLength: 1, maxLength: 4 }), piece);
  const isQuick = ([first, middle, last]: [string, string[], string]) => {
    const unit = middle.join('');
    const sql = `UPDATE ${first}${unit.repeat((LONGEST_SQL - 30) / unit.length)}${last}`;
    const before = process.cpuUsage();
    expect(generalize(sql).shape.label).toMatch(/^UPDATE/);
    new EffectMap().effectsOf(sql);
    tablesNamedIn(sql);
    return process.cpuUsage(before).user < 3_000_000;
  };
  const examples: [[string, string[], string]][] = [
    [[' ', ['/**/'], '(']],
    [["'", ['/**/'], "'"]],
    [[' ', ['in', '(', '1', ','], ')']],
  ];

  fc.assert(fc.property(repeated, isQuick), { seed: 1, numRuns: 30, examples, endOnFailure: true });
});
