const CODES = new Set(Intl.supportedValuesOf('currency'));

/** ¥ or kr: which currency it is, the file does not say, but it is surely not the default. */
export const UNCLEAR_CURRENCY = '?';

const SIGNS = new Map(
  Object.entries({
    EUR: '€ euro euros',
    GBP: '£',
    USD: 'us$',
    CAD: 'c$ ca$',
    AUD: 'a$ au$',
    NZD: 'nz$',
    HKD: 'hk$',
    SGD: 's$',
    TWD: 'nt$',
    MXN: 'mx$',
    BRL: 'r$',
    CNY: '元 rmb cn¥',
    JPY: '円 jp¥',
    KRW: '₩ 원',
    INR: '₹',
    RUB: '₽ руб',
    UAH: '₴ грн',
    TRY: '₺ tl',
    PLN: 'zł',
    CZK: 'kč',
    HUF: 'ft',
    RON: 'lei',
    ILS: '₪',
    VND: '₫ đ',
    THB: '฿',
    PHP: '₱',
    NGN: '₦',
    IDR: 'rp',
    MYR: 'rm',
    [UNCLEAR_CURRENCY]: '¥ kr rs fr r',
    '': '$',
  }).flatMap(([code, signs]) => signs.split(' ').map((sign) => [sign, code])),
);

export const isCurrency = (code: string): boolean => CODES.has(code);

/** The code that a sign or a code stands for: '' for `$`, which many share, and undefined for other text. */
export function currencyOf(sign: string): string | undefined {
  const bare = sign.normalize('NFKC').trim().replace(/\.$/, '');
  return isCurrency(bare.toUpperCase()) ? bare.toUpperCase() : SIGNS.get(bare.toLowerCase());
}

const decimals = new Map<string, number | undefined>();

/** 2 for euros, 0 for yen. */
export function decimalsOf(currency = 'USD'): number {
  if (isCurrency(currency) && !decimals.has(currency)) {
    const format = new Intl.NumberFormat('en', { style: 'currency', currency });
    decimals.set(currency, format.resolvedOptions().maximumFractionDigits);
  }
  return decimals.get(currency) ?? 2;
}
