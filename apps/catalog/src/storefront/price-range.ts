import type { QueryString } from '../http/read-route.js';
import { AmountReader } from '../import/values/amounts.js';

const BOXES = ['minPrice', 'maxPrice'] as const;
type Boxes = Partial<Record<(typeof BOXES)[number], string>>;

/**
 * Reads the price boxes as people type them: `12,50`, `$20`, `1,200`. What is no amount filters nothing, and comes
 * back in `unread` for the page to point at. A shopper who mixes up the boxes means the range between them.
 */
export function readPriceRange(given: QueryString): { range: Boxes; unread: Boxes } {
  const [range, unread]: [Boxes, Boxes] = [{}, {}];
  for (const box of BOXES) {
    const typed = String(given[box] ?? '').trim();
    range[box] = typed ? new AmountReader().read(typed, 0)?.value : undefined;
    if (typed && range[box] === undefined) unread[box] = typed;
  }
  const { minPrice, maxPrice } = range;
  const isReversed = Number(minPrice) > Number(maxPrice);
  return { range: isReversed ? { minPrice: maxPrice, maxPrice: minPrice } : range, unread };
}
