import { expect, it } from '@jest/globals';
import { money } from './presentation.js';
import { safeDescription } from './safe-content.js';

it.each([
  ['9.5', 'USD', '$9.50'],
  ['1200', 'JPY', '¥1,200'],
  ['999999999999999.125', 'EUR', '€999,999,999,999,999.125'],
  ['3', null, '3.00'],
  ['3', 'points', '3.00 points'],
])('shows %s %s unrounded', (amount, currency, shown) => {
  expect(money(amount, currency)).toBe(shown);
});

it.each([
  ['Under < 2 kg\nDry by hand', 'Under &lt; 2 kg<br>Dry by hand'],
  ['<ul class="x"><li style="color:red">Oak</li></ul>', '<ul><li>Oak</li></ul>'],
  ['<style>p{}</style><meta charset="utf-8"><p>Oak</p>', '<p>Oak</p>'],
  ['Oak</section></main>', 'Oak'],
])('keeps the safe formatting of %j', (stored, shown) => {
  expect(safeDescription(stored)).toBe(shown);
});
