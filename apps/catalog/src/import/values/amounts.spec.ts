import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { AmountReader } from './amounts.js';

const read = (cell: string | number) => new AmountReader().read(cell, 1);

describe('reading an amount', () => {
  it.each([
    ['12', '12', undefined],
    ['.5', '0.5', undefined],
    ['0,125', '0.125', undefined],
    ['$1,234.50', '1234.50', undefined],
    ['1.234,50 €', '1234.50', 'EUR'],
    ['1\u202f234,5 zł', '1234.5', 'PLN'],
    ["CHF 1'234.-", '1234', 'CHF'],
    ['₹1,23,456.00', '123456.00', 'INR'],
    ['Rs. 450', '450', '?'],
    ['１２．５０元', '12.50', 'CNY'],
    ['19.99 usd', '19.99', 'USD'],
    ['1.25E+2', '125', undefined],
    ['89.98999999999999', '89.99', undefined],
    [0.1 + 0.2, '0.3', undefined],
  ])('takes %s as %s', (cell, value, currency) => {
    expect(read(cell)).toEqual({ value, currency });
  });

  it.each([
    '-5',
    '(5)',
    '5-',
    '5-10',
    '5 10',
    'about 5',
    '5k',
    '10%',
    '1,2,3',
    '1.2.3',
    '.',
    'NaN',
    '#REF!',
    -1,
  ])('finds no amount in %s', (cell) => expect(read(cell)).toBeUndefined());

  it.each([
    [['1,234', '9.99'], undefined],
    [['1.234', '9,99'], 'comma'],
    [['9,99', '12'], undefined],
  ])('lets the other numbers in %j settle the decimal mark', (cells, mark) => {
    const reader = new AmountReader();
    for (const cell of cells) reader.read(cell, 1);
    expect(reader.mark.verdict()).toBe(mark);
  });

  it.each([[['12']], [['9.99', '9,99']]])('does not guess what 1,234 is beside %j', (others) => {
    const reader = new AmountReader();
    for (const cell of ['1,234', ...others]) reader.read(cell, 7);
    expect(reader.mark.question()?.text).toMatch(
      /Line 7: "1,234" is 1234 with a decimal point and 1.234 with/,
    );
  });

  it('reads the prices of any locale exactly, or refuses them', () => {
    const locale = fc.constantFrom('en-US', 'de-DE', 'fr-FR', 'de-CH', 'en-IN', 'pt-BR', 'sv-SE');
    const thousandths = fc.array(
      fc.oneof(
        fc.nat(10 ** 7),
        fc.nat(9_999).map((whole) => whole * 1_000),
      ),
      { minLength: 1, maxLength: 4 },
    );
    let exact = 0;
    const property = fc.property(locale, thousandths, (tag, amounts) => {
      const prices = amounts.map((amount) => amount / 1_000);
      const cells = prices.map((price) => price.toLocaleString(tag));
      const first = new AmountReader();
      let values = cells.map((cell) => first.read(cell, 1)?.value);
      if (first.mark.question()) return;
      const mark = first.mark.verdict();
      if (mark) values = cells.map((cell) => new AmountReader(mark).read(cell, 1)?.value);
      expect(values.map(Number)).toEqual(prices);
      exact++;
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
    expect(exact).toBeGreaterThan(300);
  });

  it('makes of any text either nothing or a number that Postgres takes', () => {
    const text = fc.string({ unit: fc.constantFrom(..."0123456789..,, '-+e$€x".split('')), maxLength: 24 });
    const property = fc.property(text, (cell) => /^\d{1,15}(\.\d{1,8})?$/.test(read(cell)?.value ?? '0'));
    expect(fc.check(property, { seed: 1, numRuns: 3_000 }).counterexample).toBeNull();
  });
});
