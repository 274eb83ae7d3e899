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

const ATTRIBUTE = /([^\s=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s"'>]*))?/g;

/** xss takes quadratic time on a tag with many words, so it is shown only the attributes that it could keep. */
function sanitiser(allowList: Record<string, string[]>): FilterXSS {
  const ofOneTag = new FilterXSS({ allowList });
  return new FilterXSS({
    allowList,
    stripIgnoreTag: true,
    stripIgnoreTagBody: ['script', 'style'],
    onTag(tag, html, { isWhite, isClosing }) {
      if (!isWhite || isClosing) return undefined;
      const wanted = new Set(allowList[tag]);
      let kept = '';
      for (const [, name = '', value] of html.matchAll(ATTRIBUTE))
        if (value && wanted.delete(name.toLowerCase())) kept += ` ${name}=${value}`;
      return ofOneTag.process(`<${tag}${kept}>`);
    },
  });
}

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
  const escaped = escapeStrayBrackets(stored);
  const html = /<(?!\/)/.test(escaped) ? escaped : escaped.replaceAll(/\r?\n/g, '<br>');
  const textAlone = () => keepingText.process(html.replaceAll('<', ' <'));
  // A stray closing tag can make an element too.
  const count = (tags: RegExp) => html.match(tags)?.length ?? 0;
  if (Math.max(count(/<(?!\/)/g), count(/<\//g)) > MAX_TAGS) return textAlone();
  const fragment = parseFragment(keepingFormatting.process(html));
  return nestsWithin(MAX_DEPTH, fragment) ? serialize(fragment) : textAlone();
}

function nestsWithin(depth: number, node: Html.Node): boolean {
  if (!('childNodes' in node)) return true;
  return depth > 0 && node.childNodes.every((child) => nestsWithin(depth - 1, child));
}
