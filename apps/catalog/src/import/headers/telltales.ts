// What the words of an unknown header suggest. They raise a question, and never decide what is imported.

/** Whole words, and stems that count anywhere: German and Chinese put no spaces around them. */
const anyOf = (words: string, stems: string) =>
  new RegExp(`\\b(?:${words.trim().split(/\s+/).join('|')})\\b|${stems.trim().split(/\s+/).join('|')}`);

export const HIDING = anyOf(
  `hidden hide (un)?publish(ed)? drafts? archived? deleted discontinued (un|de)listed embargo(ed)? statut
   (available|active|valid|live).(from|to|until) publiee? masquee? brouillon estado situacao`,
  `visib visivel status sichtbar veroffentlich versteckt ausgeblendet entwurf publicad ocult pubblicat publik
   gepubliceerd zichtbaar опублик видимост статус 上架 下架 发布 發佈 可见 隐藏 状态 公開 非表示 ステータス`,
);

/** "Display" is a screen's size as often as a switch, so these count only with a yes or a no. */
export const SWITCH = anyOf(
  `(in)?active (de)?activated (en|dis)abled? show shown display(ed)? online offline live public private listed
   (un)?available approved removed retired sell sell?able sale?able web (website|store)(?!.id) storefront exclude(d)? state
   internal actif afficher? activo habilitado mostrar ativo exibir attivo actief anzeigen`,
  'aktiv 启用 禁用 在售 显示 表示 販売中',
);

export const PRICE = anyOf('prices? pricing tarifs? precos?', 'preis prix precio prezz prijs цена 价 價 価');

export const REDUCTION = anyOf(
  'sale specials? offer deal rebate markdown reduction reduced clearance surcharge off remise soldes? oferta',
  'discount promo rabatt angebot aktion descuento desconto rebaja sconto скидк 折扣 促销 优惠 割引 セール',
);

/** What the shop pays, and what only sounds like a price or a status. */
export const HARMLESS = anyOf(
  `cost wholesale purchase buy(ing)? supplier shipping delivery tax.(status|class) ^meta(dado)? tags measure sale.qty
   achat compra costo custo tva impuesto imposto`,
  '^メタ einkauf steuer versand 成本 进货 进价 采购 批发 评价 評價 評価 原価 仕入 卸 税状态 課税',
);

/** Beside a sale price, a date under one of these may be the sale's. */
export const PERIOD = anyOf(
  'from to until till thru through starts? begins? ends? von bis ab debut fin fim du au desde hasta inicio ate',
  'expir valid period deadline gultig beginn ende startdat enddat jusqu 开始 结束 截止 有效 開始 終了 結束 期限 期間',
);
export const START = anyOf('from starts? begins? von ab debut du desde inicio', 'beginn startdat 开始 開始');

/** Under these, a yes hides the product. */
export const NEGATIVE = anyOf(
  'hidden hide drafts? offline private removed retired excluded? internal (un|de|dis|in)\\w+(ed|ive)',
  'versteckt ausgeblendet masque ocult 下架 隐藏 禁用 非公開 非表示',
);

export const NAME = anyOf('nome? naam nazwa nazev namn navn nimi titolo', 'name title название наименование');

export const STOCK = anyOf(
  'qty qte qta (on|in).hand available left remaining units pcs pieces count balance stan ilosc antal aantal',
  `stock inventor inventar quantit quantid cantidad warehouse bestand lager menge existenc estoque giacenz scort
   magazyn voorraad sklad остат колич склад наличи 库存 庫存 存货 数量 在庫 재고`,
);

/** Numbers that only go with a stock. */
export const ABOUT_STOCK = anyOf(
  'min(imum|imal)? max(imum)? low alert threshold reorder per pack box case sold reviews? ratings? code no number id date',
  'mindest melde',
);
