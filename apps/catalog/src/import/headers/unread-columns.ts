import type { Row } from '../files/table.js';
import { ImportError, quote } from '../import-error.js';
import { isHidingWord, saysYes, visibilityIn } from '../values/words.js';
import type { ColumnChoices, Columns } from './columns.js';
import { SALE_PRICES } from './fields.js';
import type { Header } from './header.js';

/** Whole words, and stems that count anywhere: German and Chinese put no spaces around them. */
const anyOf = (words: string, stems: string) =>
  new RegExp(`\\b(?:${words.trim().split(/\s+/).join('|')})\\b|${stems.trim().split(/\s+/).join('|')}`);

const HIDING = anyOf(
  `hidden hide (un)?publish(ed)? drafts? archived? deleted discontinued (un|de)listed embargo(ed)? statut
   (available|active|valid|live).(from|to|until) publiee? masquee? brouillon estado situacao`,
  `visib visivel status sichtbar veroffentlich versteckt ausgeblendet entwurf publicad ocult pubblicat publik
   gepubliceerd zichtbaar опублик видимост статус 上架 下架 发布 發佈 可见 隐藏 状态 公開 非表示 ステータス`,
);

/** "Display" is a screen's size as often as a switch, so these count only with a yes or a no. */
const SWITCH = anyOf(
  `(in)?active (de)?activated (en|dis)abled? show shown display(ed)? online offline live public private listed
   (un)?available approved removed retired sell sell?able sale?able web (website|store)(?!.id) storefront exclude(d)? state
   internal actif afficher? activo habilitado mostrar ativo exibir attivo actief anzeigen`,
  'aktiv 启用 禁用 在售 显示 表示 販売中',
);

const PRICE = anyOf('prices? pricing tarifs? precos?', 'preis prix precio prezz prijs цена 价 價 価');

const REDUCTION = anyOf(
  'sale specials? offer deal rebate markdown reduction reduced clearance surcharge off remise soldes? oferta',
  'discount promo rabatt angebot aktion descuento desconto rebaja sconto скидк 折扣 促销 优惠 割引 セール',
);

/** What the shop pays, and what only sounds like a price or a status. */
const HARMLESS = anyOf(
  `cost wholesale purchase buy(ing)? supplier shipping delivery tax.(status|class) ^meta(dado)? tags measure sale.qty
   achat compra costo custo tva impuesto imposto`,
  '^メタ einkauf steuer versand 成本 进货 进价 采购 批发 评价 評價 評価 原価 仕入 卸 税状态 課税',
);

/** Beside a sale price, a date under one of these may be the sale's. */
const PERIOD = anyOf(
  'from to until till thru through starts? begins? ends? von bis ab debut fin fim du au desde hasta inicio ate',
  'expir valid period deadline gultig beginn ende startdat enddat jusqu 开始 结束 截止 有效 開始 終了 結束 期限 期間',
);
/** With a year, in three parts, or as a spreadsheet's day number. */
const DATE = /\d{4}|\d\W+\w+\W+\d\d/;

/** What a column that is left out might have done, and the fields that it could be mapped to. */
const RISKS = {
  'hide a product': 'published, hidden, status or listed',
  'decide a price':
    'price, salePrice, compareAtPrice, discountPercent, discountAmount, onSale, saleStarts or saleEnds',
  'start or end a sale': 'saleStarts, saleEnds or salePeriod',
};

interface Suspect {
  header: Header;
  risk: keyof typeof RISKS;
  /** Whether this cell makes the column matter. */
  matters(text: string): boolean;
}

/**
 * A column that is not understood is left out, since it could be a cost or a supplier's note. That is wrong
 * for one that hides a product or decides its price, so such a column stops the import at its first value.
 */
export class UnreadColumns {
  private readonly suspects: Suspect[];

  constructor(columns: Columns, { map }: ColumnChoices) {
    const { harmless } = columns.platform;
    const isWellKnown = columns.format !== 'table' && !map;
    const hasBothDates = columns.has('salePeriod') || (columns.has('saleStarts') && columns.has('saleEnds'));
    const mayLackDates = columns.has(...SALE_PRICES) && !hasBothDates;
    this.suspects = columns.unread
      .filter((header) => !columns.passedOver.has(header))
      .filter(({ words }) => !HARMLESS.test(words) && !harmless?.test(words))
      .flatMap((header) => [
        ...(mayLackDates && PERIOD.test(header.words) ? [asSaleDate(header)] : []),
        ...suspectsBy(header, isWellKnown, Boolean(map?.price)),
      ]);
  }

  check({ line, cells }: Row): void {
    for (const suspect of this.suspects) {
      const text = String(cells[suspect.header.index] ?? '').trim();
      if (text && suspect.matters(text)) throw question(suspect, line, text);
    }
  }
}

function asSaleDate(header: Header): Suspect {
  return { header, risk: 'start or end a sale', matters: (text) => DATE.test(text) };
}

/** Whoever mapped the price has chosen among the prices, so the others are no longer in question. */
function suspectsBy(header: Header, isWellKnown: boolean, isPriceMapped: boolean): Suspect[] {
  const { words } = header;
  if (REDUCTION.test(words) || (PRICE.test(words) && !isPriceMapped)) {
    return [{ header, risk: 'decide a price', matters: (text) => /\d/.test(text) || isSwitch(text) }];
  }
  const risk = 'hide a product';
  if (HIDING.test(words)) return [{ header, risk, matters: () => true }];
  if (SWITCH.test(words) || isHidingWord(header.text)) return [{ header, risk, matters: isSwitch }];
  return isWellKnown ? [] : [{ header, risk, matters: isHidingWord }];
}

const isSwitch = (text: string) => saysYes(text) !== undefined || visibilityIn(text) !== undefined;

function question({ header, risk }: Suspect, line: number, text: string): ImportError {
  return new ImportError(
    `The column ${quote(header.text)} may ${risk}, and is not understood: line ${line} has ${quote(text)}. ` +
      `Say what it gives with --map ${quote(`FIELD=${header.text}`)}, where FIELD is ${RISKS[risk]}. ` +
      `Or leave it out with --ignore ${quote(header.text)}.`,
  );
}
