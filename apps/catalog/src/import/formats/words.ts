type Words = ReadonlyMap<string, boolean>;

const meaning = (yes: string, no: string): Words =>
  new Map([
    ...yes.split(' ').map((word) => [word, true] as const),
    ...no.split(' ').map((word) => [word, false] as const),
  ]);

/** With TRUE and FALSE as spreadsheets save them in other languages. */
const YES_OR_NO = meaning(
  'true 1 yes y x on ja oui sí si 是 wahr vrai verdadero verdadeiro vero waar',
  'false 0 no n off nein nee non 否 falsch faux falso onwaar',
);

/** WooCommerce writes -1 for a draft and 2 for one that awaits review. */
const PUBLICATION = meaning(
  'active publish published enabled visible live unlisted',
  '-1 2 draft archived private pending inactive disabled hidden unpublished discontinued',
);

const AVAILABILITY = meaning(
  'instock lowstock available backorder onbackorder preorder',
  'outofstock soldout unavailable',
);

const BACKORDERS = meaning('continue notify', 'deny');

/** Reads a word however it is typed: `In stock`, `IN_STOCK`, `1.0`. Undefined for one that it does not know. */
const readerOf =
  (...lists: Words[]) =>
  (text: string | undefined): boolean | undefined => {
    if (text === undefined) return undefined;
    const typed = text
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s_']|\.$/g, '');
    const word = Number.isNaN(Number(typed)) ? typed : String(Number(typed));
    return lists.find((words) => words.has(word))?.get(word);
  };

export const saysYes = readerOf(YES_OR_NO);
export const saysPublished = readerOf(YES_OR_NO, PUBLICATION);
export const saysInStock = readerOf(YES_OR_NO, AVAILABILITY);
export const saysBackordered = readerOf(YES_OR_NO, BACKORDERS);

/** For a column such as `Status`, whose yes or no would be about something else. */
export const namesAvailability = readerOf(AVAILABILITY);
