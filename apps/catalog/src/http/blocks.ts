import type { Answer } from 'nestjs-preheat';
import type { Paging } from './paging.js';

/** One of the equal parts in which a long list is cached. Only the first carries the list's total. */
export interface Block<Item> {
  items: Item[];
  total: number | null;
}

/** Pairs each key with its row, from a query that returns one row a key, in the keys' order. */
export const byPosition = <Key, Row>(keys: readonly Key[], rows: readonly Row[]) =>
  new Map(rows.map((row, position) => [keys[position] as Key, row]));

export interface Page<Part extends Block<unknown>> {
  items: Part['items'][number][];
  total: number;
  /** The list's first block, which has the total, and then the others that the page was cut from. */
  parts: Answer<Part>[];
}

/**
 * Cuts a page out of a list's blocks. Cache keys name blocks, never pages, and no block past the end is
 * asked for, so the number of entries follows the size of the list, whatever queries arrive.
 */
export async function readPage<Part extends Block<unknown>>(
  { page, limit }: Paging,
  blockSize: number,
  readBlock: (block: number) => Promise<Answer<Part>>,
): Promise<Page<Part>> {
  const first = await readBlock(0);
  const total = first.value?.total ?? 0;
  const end = Math.min(page * limit, total);
  const items: Page<Part>['items'] = [];
  const parts = [first];

  for (let at = (page - 1) * limit; at < end; at += blockSize - (at % blockSize)) {
    const number = Math.floor(at / blockSize);
    const block = number === 0 ? first : await readBlock(number);
    if (block !== first) parts.push(block);
    items.push(...(block.value?.items.slice(at % blockSize, end - number * blockSize) ?? []));
  }
  return { items, total, parts };
}
