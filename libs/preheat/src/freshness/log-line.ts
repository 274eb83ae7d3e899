import type { Layout } from './schema.js';

/** One line of the log, as trigger-sql.ts describes it. */
export class LogLine {
  /** Whether there was a row before the change, and one after it. */
  readonly hadRow: boolean;
  readonly hasRow: boolean;
  private readonly keysAt: number;

  private constructor(
    private readonly fields: readonly (string | null)[],
    layout: Layout,
  ) {
    this.hadRow = fields[1] !== 'INSERT';
    this.hasRow = fields[1] !== 'DELETE';
    this.keysAt = 2 + layout.watches.length * 2;
  }

  /** `undefined` if the line was written by TRUNCATE, or to another layout by a transaction that began before an install. */
  static parse(text: string, layout: Layout): LogLine | undefined {
    const fields = splitFields(text);
    return fields[0] === layout.id && fields[1] !== 'TRUNCATE' ? new LogLine(fields, layout) : undefined;
  }

  /** Whether the watch's columns, other than keys, are unchanged. `undefined` if the trigger had no need to compare them. */
  isSameFor(watch: number): boolean | undefined {
    const flag = this.fields[2 + watch * 2];
    return flag ? flag === 't' : undefined;
  }

  isVisibleFor(watch: number): boolean {
    return this.fields[3 + watch * 2] === 't';
  }

  oldValue(key: number): string | null {
    return this.fields[this.keysAt + key * 2] ?? null;
  }

  newValue(key: number): string | null {
    return this.fields[this.keysAt + key * 2 + 1] ?? null;
  }

  hasChanged(key: number): boolean {
    return this.oldValue(key) !== this.newValue(key);
  }
}

/** Values are SQL literals, as `format('%L')` prints them. */
function splitFields(text: string): (string | null)[] {
  const fields: (string | null)[] = [];
  for (let at = 0; at <= text.length;) {
    const hasEscapes = text.startsWith("E'", at);
    if (!hasEscapes && text[at] !== "'") {
      const comma = text.indexOf(',', at);
      const word = text.slice(at, comma < 0 ? undefined : comma);
      fields.push(word === 'NULL' ? null : word);
      at += word.length + 1;
      continue;
    }
    const start = at + (hasEscapes ? 2 : 1);
    const firstQuote = text.indexOf("'", start);
    let end = firstQuote;
    while (end >= 0 && text[end + 1] === "'") end = text.indexOf("'", end + 2);
    if (end < 0) break;
    const value = text.slice(start, end);
    fields.push(hasEscapes || end > firstQuote ? value.replace(/(['\\])\1/g, '$1') : value);
    at = end + 2;
  }
  return fields;
}
