import { type DefaultTreeAdapterTypes as Html, parseFragment, serialize } from 'parse5';
import { FilterXSS } from 'xss';

const TEXT_TAGS = 'p br hr div span b strong i em u s del ins mark small sub sup code pre blockquote';
const STRUCTURE_TAGS =
  'h2 h3 h4 h5 h6 ul ol li dl dt dd figure figcaption table caption thead tbody tfoot tr';

const ALLOWED = {
  ...Object.fromEntries(`${TEXT_TAGS} ${STRUCTURE_TAGS}`.split(' ').map((tag) => [tag, []])),
  a: ['href', 'title'],
  img: ['src', 'alt'],
  td: ['colspan', 'rowspan'],
  th: ['colspan', 'rowspan'],
};

const sanitiser = (allowList: Record<string, string[]>) =>
  new FilterXSS({ allowList, stripIgnoreTag: true, stripIgnoreTagBody: ['script', 'style'] });
const keepingFormatting = sanitiser(ALLOWED);
const keepingText = sanitiser({ br: [] });

/** To close many tags takes time, and to write deep ones takes stack. Past either limit, only the text is kept. */
const MAX_TAGS = 1_500;
const MAX_DEPTH = 200;

/**
 * Escapes each `<` that begins no tag, as in "under < 2 kg" or "Fits <M> and <L>". A bare word in angle brackets
 * is a tag if the text closes it, or if it is a formatting tag that cannot be a size, such as `<br>` or `<b>`.
 */
function escapeStrayBrackets(stored: string): string {
  const closed = new Set(stored.toLowerCase().match(/(?<=<\/)[a-z][\w:-]*/g));
  const isTag = (inside: string) => {
    if (/^([/!?][a-z[-]|[a-z][\w:-]*\s[^=]*=)/i.test(inside)) return true;
    const name = /^[a-z][\w:-]*(?=\s*\/?$)/i.exec(inside)?.[0] ?? '';
    const isFormatting = Object.hasOwn(ALLOWED, name.toLowerCase()) && !/^[ABISU]$/.test(name);
    return isFormatting || closed.has(name.toLowerCase());
  };
  return stored.replaceAll(/<(?=([^<>]*)(>?))/g, (bracket, inside: string, end: string) =>
    (end || /^!--|=/.test(inside)) && isTag(inside) ? bracket : '&lt;',
  );
}

/** A stored description with its formatting kept, its tags closed, and nothing that could run or restyle the page. */
export function safeDescription(stored: string): string {
  const html = escapeStrayBrackets(stored);
  const tags = html.match(/<(?!\/)/g)?.length ?? 0;
  const textAlone = () => keepingText.process(html.replaceAll('<', ' <'));
  if (tags > MAX_TAGS) return textAlone();
  const fragment = parseFragment(keepingFormatting.process(tags ? html : html.replaceAll(/\r?\n/g, '<br>')));
  return nestsWithin(MAX_DEPTH, fragment) ? serialize(fragment) : textAlone();
}

function nestsWithin(depth: number, node: Html.Node): boolean {
  if (!('childNodes' in node)) return true;
  return depth > 0 && node.childNodes.every((child) => nestsWithin(depth - 1, child));
}
