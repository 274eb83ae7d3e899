import { expect, it } from '@jest/globals';
import { pagerView } from './pager.js';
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
  ['Oak</div></div><b>and ash', 'Oak<b>and ash</b>'],
  [
    '<table><tr><td><a href="/oak">Oak',
    '<table><tbody><tr><td><a href="/oak">Oak</a></td></tr></tbody></table>',
  ],
  ['Fits <M> and <L>\nor <xl>', 'Fits &lt;M&gt; and &lt;L&gt;<br>or &lt;xl&gt;'],
  [
    '<P>Fits <S>, <One size> and <B>C</B><BR>a<b',
    '<p>Fits &lt;S&gt;, &lt;One size&gt; and <b>C</b><br>a&lt;b</p>',
  ],
  ['<font>Oak</font><!-- note --><o:p></o:p>', 'Oak'],
])('keeps the safe formatting of %j', (stored, shown) => {
  expect(safeDescription(stored)).toBe(shown);
});

it('keeps only the text of tags that nest hundreds deep, however much stack is left', () => {
  expect(safeDescription(`${'<table><td>'.repeat(60)}Oak`).trim()).toBe('Oak');
});

it.each([700, 1_500, 100_000])('shows the text inside %i tags that are never closed', (count) => {
  for (const tags of ['<div>', '<table><td>', '<p><b>']) {
    const opening = tags.repeat(count / (tags.split('<').length - 1));
    expect(safeDescription(`${opening}Oak`)).toContain('Oak');
  }
});

it.each([
  [1, 1, ''],
  [2, 6, '1 2 3 4 5 6'],
  [60, 134, '1 …30 58 59 60 61 62 …98 134'],
  [9, 2, '1 2'],
])('numbers page %i of %i as %j', (page, pages, shown) => {
  const { links } = pagerView(page, pages, String);
  expect(links.map(({ text, url }) => (text === '…' ? text + url : url)).join(' ')).toBe(shown);
});
