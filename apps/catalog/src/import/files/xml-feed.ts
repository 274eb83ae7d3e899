import { Parser, type Handler } from 'htmlparser2';
import { ImportError, quote } from '../import-error.js';
import { describeSize, LIMITS } from '../limits.js';
import type { NamedValues } from './records.js';
import { countLineBreaks, type TextFile } from './text-file.js';

const GOOGLE = 'http://base.google.com/ns/1.0';
const ROOTS = new Set(['rss', 'feed', 'rdf:RDF']);
const ITEMS = new Set(['item', 'entry', 'product']);

/** The items of a Google Merchant feed in RSS or Atom, with the names and values that its TSV would have. */
export async function* feedItems(file: TextFile): AsyncGenerator<NamedValues[]> {
  const reader = new FeedReader();
  for await (const chunk of file.chunks()) yield reader.push(chunk);
  reader.end();
}

/** The parser knows only XML's own five entities, and opens nothing that a document names. */
class FeedReader implements Partial<Handler> {
  private readonly parser = new Parser(this, { xmlMode: true });
  private prefix = 'g:';
  private depth = 0;
  private item?: { line: number; depth: number; texts: Map<string, string[]> };
  private text = '';
  private items: NamedValues[] = [];
  private latest = { line: 0, end: 0, openTag: -1 };
  /** Lines are counted up to `counted`, which like `start` is a place in the whole text. */
  private chunk = { text: '', start: 0, counted: 0, line: 1 };

  push(text: string): NamedValues[] {
    const start = this.chunk.start + this.chunk.text.length;
    this.chunk = { text, start, counted: start, line: this.lineAt(start) };
    this.items = [];
    this.parser.write(text);
    if (start + text.length - this.latest.end > LIMITS.rowCharacters)
      throw this.refusal(`has over ${describeSize(LIMITS.rowCharacters)} in one item, or between two`);
    return this.items;
  }

  end(): void {
    if (this.depth > 0)
      throw new ImportError('The feed is cut off: an element is still open at its end. Export it again.');
    if (this.latest.line === 0) throw new ImportError('The feed has no <item> or <entry>.');
  }

  onprocessinginstruction(_name: string, text: string): void {
    if (text.includes('!ENTITY')) throw this.refusal('declares an entity. Write its text in its place');
  }

  onopentag(name: string, attributes: Record<string, string>): void {
    if (this.depth === 0 && !ROOTS.has(name)) {
      throw new ImportError(
        `This is XML that starts with ${quote(name)}, and so no Google Merchant feed in RSS or Atom. ` +
          'Export the products as such a feed, or as CSV or xlsx.',
      );
    }
    if (++this.depth > LIMITS.xmlDepth) throw this.refusal(`nests over ${LIMITS.xmlDepth} elements`);
    this.latest.openTag = this.parser.endIndex;
    for (const key in attributes) {
      if (key.startsWith('xmlns:') && attributes[key] === GOOGLE) this.prefix = `${key.slice(6)}:`;
    }

    if (this.item) {
      // The parts of <g:shipping> and its like make one value, so their <g:price> is not the product's.
      this.text = this.depth === this.item.depth + 1 ? (attributes.href ?? '') : `${this.text} `;
    } else if (ITEMS.has(name)) {
      // A row is known by its line, so items that share one are numbered on from it.
      const line = Math.max(this.lineAt(this.parser.endIndex), this.latest.line + 1);
      this.item = { line, depth: this.depth, texts: new Map() };
    }
  }

  ontext(text: string): void {
    if (this.item) this.text += text;
  }

  onclosetag(name: string, isImplied: boolean): void {
    const isEmptyTag = this.latest.openTag === this.parser.endIndex;
    if (isImplied && !isEmptyTag) throw this.refusal(`does not close the element ${quote(name)}`);
    const [{ item }, depth] = [this, this.depth--];
    if (item && depth === item.depth + 1) {
      if (!item.texts.get(name)?.push(this.text.trim())) item.texts.set(name, [this.text.trim()]);
    } else if (depth === item?.depth) {
      this.items.push({ line: item.line, values: this.withoutPrefix(item.texts) });
      Object.assign(this.latest, { line: item.line, end: this.parser.endIndex });
      this.item = undefined;
    }
  }

  /** <g:id> wins over Atom's own <id>. */
  private withoutPrefix(texts: Map<string, string[]>): Map<string, string[]> {
    const values = new Map<string, string[]>();
    for (const [name, value] of texts) {
      if (name.startsWith(this.prefix)) values.set(name.slice(this.prefix.length), value);
      else if (!values.has(name)) values.set(name, value);
    }
    return values;
  }

  private lineAt(place: number): number {
    const { chunk } = this;
    chunk.line += countLineBreaks(
      chunk.text.slice(chunk.counted - chunk.start, Math.max(place - chunk.start, 0)),
    );
    chunk.counted = Math.max(place, chunk.counted);
    return chunk.line;
  }

  private refusal(fault: string): ImportError {
    return new ImportError(`At line ${this.lineAt(this.parser.endIndex)}, the feed ${fault}.`);
  }
}
