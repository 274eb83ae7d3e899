/** In lower case, and without the accents of Latin letters. */
export const plainLetters = (text: string): string =>
  text
    .normalize('NFKD')
    .replace(/(?<=[a-z])\p{M}+/giu, '')
    .normalize()
    .toLowerCase();

/** One spelling for a word however it is typed: `In stock`, `IN_STOCK`, `in-stock?`. */
export const toKey = (text: string): string => plainLetters(text).replace(/[^\p{L}\p{N}]/gu, '');

/** `unlisted` is reachable by its address, and in no list. A `part` is shown only within another product. */
export type Visibility = 'visible' | 'searchOnly' | 'unlisted' | 'part' | 'hidden';

type Words<Meaning> = ReadonlyMap<string, Meaning>;

/** A number keeps its sign, and `1.0` is 1. A sign such as ✓ stands for itself. */
function spell(text: string): string {
  const number = Number(text.normalize('NFKC').replace(/^'/, '').replace('−', '-').replace(',', '.'));
  return Number.isNaN(number) ? toKey(text) || text : String(number);
}

const words = <const Meaning>(...lists: [Meaning, string][]): Words<Meaning> =>
  new Map(lists.flatMap(([meaning, list]) => list.split(',').map((word) => [spell(word.trim()), meaning])));

/** With TRUE and FALSE as spreadsheets save them in other languages. */
const YES_OR_NO = words(
  [
    true,
    'true, t, 1, yes, y, x, ✓, on, ja, oui, sí, sim, 是, はい, wahr, vrai, verdadero, verdadeiro, vero, waar',
  ],
  [false, 'false, f, 0, no, n, off, nein, nee, non, não, 否, いいえ, falsch, faux, falso, onwaar'],
);

const HIDDEN = `draft, archived, private, pending, proposed, rejected, staging, future, scheduled, trash, deleted,
  inactive, disabled, hidden, invisible, offline, unpublished, discontinued, not visible, blocked, suspended,
  paused, obsolete, entwurf, inaktiv, versteckt, deaktiviert, gesperrt, archiviert, privat, brouillon, inactif,
  masqué, caché, désactivé, archivé, privé, borrador, inactivo, oculto, desactivado, descatalogado, archivado,
  privado, rascunho, inativo, desativado, arquivado, 下架, 已下架, 草稿, 隐藏, 停售, 非公開, 下書き, 非表示, 販売終了, 販売停止`;

const VISIBILITY = words(
  [
    'visible',
    `active, publish, published, enabled, visible, live, online, public, listed, both, everywhere, catalog,
     catalog search, aktiv, veröffentlicht, sichtbar, actif, publié, activo, publicado, ativo, visível,
     上架, 已上架, 已发布, 在售, 公開, 公開中, 販売中, 表示`,
  ],
  ['unlisted', 'unlisted, none, nowhere'],
  ['searchOnly', 'search, search only, search results only'],
  ['part', 'not visible individually'],
  // WooCommerce writes -1 for a draft and 2 for one that awaits review, and Magento 2 for disabled.
  ['hidden', `-1, 2, ${HIDDEN}`],
);

const AVAILABILITY = words(
  [
    true,
    `in stock, low stock, limited availability, available, available for order, backorder, on backorder, preorder,
     auf lager, lieferbar, verfügbar, vorrätig, en stock, disponible, em estoque, disponível, 有货, 有, 在庫あり, あり`,
  ],
  [
    false,
    `out of stock, not in stock, sold out, unavailable, not available, discontinued, ausverkauft, nicht auf lager,
     nicht lieferbar, nicht verfügbar, nicht vorrätig, rupture de stock, en rupture, épuisé, indisponible, agotado,
     sin stock, no disponible, esgotado, sem estoque, indisponível, 缺货, 无货, 无, 售罄, 在庫なし, 在庫切れ, 売り切れ, なし`,
  ],
);

const BACKORDERS = words([true, 'continue, notify, 2'], [false, 'deny']);

const PERCENT = words(
  [true, '%, percent, percentage, prozent, pourcentage, porcentaje'],
  [false, 'amount, fixed, fixed amount, flat, betrag, montant, importe'],
);

const MAX_REMEMBERED = 1_000;

/** Gives undefined for a word that it does not know. A column repeats a few words, so those are remembered. */
function readerOf<Meaning>(...lists: Words<Meaning>[]): (text: string | undefined) => Meaning | undefined {
  const remembered = new Map<string, Meaning | undefined>();
  return (text) => {
    if (text === undefined || text.length > 40) return undefined;
    if (!remembered.has(text)) {
      if (remembered.size === MAX_REMEMBERED) remembered.clear();
      const word = spell(text);
      remembered.set(text, lists.find((list) => list.has(word))?.get(word));
    }
    return remembered.get(text);
  };
}

export const saysYes = readerOf(YES_OR_NO);
export const saysInStock = readerOf(YES_OR_NO, AVAILABILITY);
export const saysBackordered = readerOf(YES_OR_NO, BACKORDERS);
export const saysPercent = readerOf(PERCENT);
export const visibilityIn = readerOf(VISIBILITY);

const HIDING_WORDS = new Set(`unlisted, ${HIDDEN}`.split(/,\s+/));

/** Whether the text is a word such as "draft". It is asked of every cell that is left out, so only case is folded. */
export const isHidingWord = (text: string): boolean => HIDING_WORDS.has(text.toLowerCase());

/** For a column such as `Status`, whose yes or no would be about something else. */
export const namesAvailability = readerOf(AVAILABILITY);
