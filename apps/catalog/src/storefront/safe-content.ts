import { FilterXSS } from 'xss';

const TEXT_TAGS = 'p br hr div span b strong i em u s del ins mark small sub sup code pre blockquote';
const STRUCTURE_TAGS =
  'h2 h3 h4 h5 h6 ul ol li dl dt dd figure figcaption table caption thead tbody tfoot tr';

const sanitiser = new FilterXSS({
  allowList: {
    ...Object.fromEntries(`${TEXT_TAGS} ${STRUCTURE_TAGS}`.split(' ').map((tag) => [tag, []])),
    a: ['href', 'title'],
    img: ['src', 'alt'],
    td: ['colspan', 'rowspan'],
    th: ['colspan', 'rowspan'],
  },
  stripIgnoreTag: true,
  stripIgnoreTagBody: ['script', 'style'],
});

/** A stored description with its formatting kept and everything that could run or restyle the page removed. */
export function safeDescription(stored: string): string {
  const isHtml = /<\/?[a-z][a-z\d]*[\s/>]/i.test(stored);
  return sanitiser.process(isHtml ? stored : stored.replaceAll('<', '&lt;').replaceAll(/\r?\n/g, '<br>'));
}

/** Only web addresses and paths are shown as pictures: no `javascript:`, `data:` or the like. */
export function isSafePicture(address: unknown): address is string {
  return typeof address === 'string' && /^(https?:\/\/|\/)/i.test(address);
}
