import type { Row } from '../files/table.js';
import { ImportError, quote } from '../import-error.js';
import { saysYes, visibilityIn } from '../values/words.js';
import type { ColumnChoices, Columns } from './columns.js';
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
   actif activo ativo attivo actief`,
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

const HIDDEN_WORD =
  /^(?:draft|hidden|archived|unpublished|unlisted|private|inactive|disabled|discontinued)$/i;

interface Suspect {
  header: Header;
  risk: 'hide a product' | 'decide a price';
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
    this.suspects = columns.unread
      .filter((header) => !columns.passedOver.has(header))
      .filter(({ words }) => !HARMLESS.test(words) && !harmless?.test(words))
      .flatMap((header): Suspect[] => {
        // Whoever named the price's column has chosen among the prices.
        if (REDUCTION.test(header.words) || (PRICE.test(header.words) && !map?.price)) {
          return [{ header, risk: 'decide a price', matters: (text) => /\d/.test(text) || isSwitch(text) }];
        }
        const risk = 'hide a product';
        if (HIDING.test(header.words)) return [{ header, risk, matters: () => true }];
        if (SWITCH.test(header.words)) return [{ header, risk, matters: isSwitch }];
        return isWellKnown ? [] : [{ header, risk, matters: (text) => HIDDEN_WORD.test(text) }];
      });
  }

  check({ line, cells }: Row): void {
    for (const suspect of this.suspects) {
      const text = String(cells[suspect.header.index] ?? '').trim();
      if (text && suspect.matters(text)) throw question(suspect, line, text);
    }
  }
}

const isSwitch = (text: string) => saysYes(text) !== undefined || visibilityIn(text) !== undefined;

function question({ header, risk }: Suspect, line: number, text: string): ImportError {
  const fields =
    risk === 'hide a product'
      ? 'published, hidden, status or listed'
      : 'price, salePrice, compareAtPrice, discountPercent, discountAmount, onSale, saleStarts or saleEnds';
  return new ImportError(
    `The column ${quote(header.text)} may ${risk}, and is not understood: line ${line} has ${quote(text)}. ` +
      `Say what it gives with --map ${quote(`FIELD=${header.text}`)}, where FIELD is ${fields}. ` +
      `Or leave it out with --ignore ${quote(header.text)}.`,
  );
}
