import { describe, expect, it } from '@jest/globals';
import { DateReader, type Edge } from './dates.js';

const read = (text: string, edge: Edge, zone?: string) =>
  new DateReader(zone).read(text, edge, 1)?.slice(0, 16);

describe('reading a date', () => {
  it.each([
    '2026-11-20',
    '2026/11/20',
    '20261120',
    '2026年11月20日',
    '20.11.2026',
    '20/11/26',
    '11/20/2026',
    '20 Nov 2026',
    '20-Nov-26',
    'Friday, November 20th, 2026',
    '20. November 2026',
    '20 de noviembre de 2026',
    '46346',
    '2026-11-20 00:00:00',
  ])('takes %s as the whole of that day', (text) => {
    expect([read(text, 'start'), read(text, 'end')]).toEqual(['2026-11-20T00:00', '2026-11-21T00:00']);
  });

  it.each([
    ['2026-11-20 18:30', '2026-11-20T17:30'],
    ['2026-11-20 00:00', '2026-11-19T23:00'],
    ['11/20/26, 6:30 PM', '2026-11-20T17:30'],
    ['46346.75', '2026-11-20T17:00'],
    ['2026-11-20T18:30:00.000Z', '2026-11-20T18:30'],
    ['2026-11-20T00:00:00Z', '2026-11-20T00:00'],
    ['2026-11-20T18:30-0800', '2026-11-21T02:30'],
    ['2026-11-20 18:30:00 +05:30', '2026-11-20T13:00'],
    ['2026-11-20 23:59:59', '2026-11-20T23:00'],
    ['2026-10-25', '2026-10-25T23:00'],
  ])('ends a sale in Berlin until %s at %s UTC', (text, instant) => {
    expect(read(text, 'end', 'Europe/Berlin')).toBe(instant);
  });

  it.each([
    'Friday',
    'Nov 2026',
    '20 Nov',
    '2026-02-30',
    '12',
    '2026-11-20 25:00',
    '20 Nov 2026 6pm',
    '2026-11-20 18:00 PST',
  ])('does not guess what %s is', (text) => {
    expect(read(text, 'end')).toBeUndefined();
  });
});
