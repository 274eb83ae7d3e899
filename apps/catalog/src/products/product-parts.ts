import { ReadyBody } from 'nestjs-preheat';

/**
 * The product cache holds a product without its shop and category, so that a change of either reloads one row and
 * no product. Its JSON ends in their ids, where the answer has the records: `…,"shop":"12","category":null}`.
 */

const QUOTE = 0x22;
const BEFORE_CATEGORY = ',"category":';

export interface References {
  shopId: string;
  categoryId: string | undefined;
  /** Where the shop's id begins, quotes included. */
  at: number;
}

/** Reads the ids from the last bytes, since parsing the product would cost far more than sending it. */
export function referencesOf(bytes: Buffer): References {
  const end = bytes.length - '}'.length;
  const hasCategory = bytes[end - 1] === QUOTE;
  const categoryAt = hasCategory ? openingQuote(bytes, end) : end - 'null'.length;
  const shopEnd = categoryAt - BEFORE_CATEGORY.length;
  const at = openingQuote(bytes, shopEnd);
  return {
    shopId: digits(bytes, at + 1, shopEnd - 1),
    categoryId: hasCategory ? digits(bytes, categoryAt + 1, end - 1) : undefined,
    at,
  };
}

/** The whole answer. The same parts give the same ETag, whether they come from the caches or from Postgres. */
export function wholeProduct(
  product: ReadyBody,
  at: number,
  shop?: ReadyBody,
  category?: ReadyBody,
): ReadyBody {
  return ReadyBody.join([product.slice(0, at), shop ?? 'null', BEFORE_CATEGORY, category ?? 'null', '}']);
}

// For a few bytes, these loops are several times as quick as a call into Buffer's native code.

function openingQuote(bytes: Buffer, end: number): number {
  let at = end - 2;
  while (at > 0 && bytes[at] !== QUOTE) at--;
  return at;
}

function digits(bytes: Buffer, start: number, end: number): string {
  let text = '';
  for (let at = start; at < end; at++) text += String.fromCharCode(bytes[at] as number);
  return text;
}
