import { describe, expect, it } from '@jest/globals';
import { time } from './fields.js';

describe('a time', () => {
  it.each(['2030-11-29T00:00:00+01:00', '2030-11-29T00:00+01:00', '2030-11-28T23:00Z'])(
    'may be %s',
    (text) => {
      expect(time.parse(text)).toEqual(new Date('2030-11-28T23:00:00Z'));
    },
  );

  it.each(['2030-11-29T00:00', '2030-11-29', 5])('is refused as %s, for lack of an offset', (given) => {
    expect(time.safeParse(given).error?.issues[0]?.message).toContain('with a UTC offset');
  });
});
