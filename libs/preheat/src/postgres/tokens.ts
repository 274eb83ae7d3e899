export interface Token {
  /** `name` is a quoted one. `escaped` is a string with escapes or in dollar quotes, whose value is not worked out. */
  readonly kind: 'word' | 'name' | 'number' | 'string' | 'escaped' | 'parameter' | 'symbol' | 'comment';
  /** A word in lower case, a name or a string without its quotes, and anything else as it is written. */
  readonly value: string;
  readonly start: number;
  readonly end: number;
}

/** Longer SQL is not read at all, since that would hold the event loop up. */
export const LONGEST_SQL = 100_000;

// None of these can backtrack: each is one run of one class of characters.
const SPACE = /[ \t\n\r\f\v]+/y;
const WORD = /[a-zA-Z_\x80-\uffff][\w$\x80-\uffff]*/y;
const NUMBER = /\d[\w.]*/y;
const PARAMETER = /\$\d+/y;
const DOLLAR_TAG = /\$[\w\x80-\uffff]*/y;
const LINE = /[^\n\r]*/y;
const CAPITALS = /[A-Z]+/g;
const BEYOND_ASCII = /[\x80-\uffff]/;

/** Splits SQL as Postgres does, in one pass. What is left open, such as a string, runs to the end. */
export function tokensOf(sql: string): Token[] {
  const tokens: Token[] = [];
  let hasEscapes = false;
  for (let at = endOf(SPACE, sql, 0); at < sql.length;) {
    const token = tokenAt(sql, at, hasEscapes);
    tokens.push(token);
    if (token.kind !== 'comment') hasEscapes = token.kind === 'escaped';
    at = endOf(SPACE, sql, token.end);
  }
  return tokens;
}

export const isSymbol = (token: Token | undefined, symbol: string) =>
  token?.kind === 'symbol' && token.value === symbol;

export const wordOf = (token: Token | undefined) => (token?.kind === 'word' ? token.value : undefined);

export const nameOf = (token: Token | undefined) => (token?.kind === 'name' ? token.value : wordOf(token));

/** A string that goes on from one with escapes has them too. */
function tokenAt(sql: string, start: number, followsEscapes: boolean): Token {
  const asWritten = (kind: Token['kind'], end: number) => ({
    kind,
    value: sql.slice(start, end),
    start,
    end,
  });
  const [first = '', second] = [sql[start], sql[start + 1]];
  if (first === "'" && followsEscapes) return asWritten('escaped', endOfEscapes(sql, start));
  if (first === '"' || first === "'") {
    const end = endOfQuote(sql, start);
    const value = sql.slice(start + 1, end - 1).replaceAll(first + first, first);
    return { kind: first === '"' ? 'name' : 'string', value, start, end };
  }
  if (second === "'" && (first === 'E' || first === 'e'))
    return asWritten('escaped', endOfEscapes(sql, start + 1));
  if (first === '-' && second === '-') return asWritten('comment', endOf(LINE, sql, start));
  if (first === '/' && second === '*') return asWritten('comment', endOfComment(sql, start));

  let end = endOf(WORD, sql, start);
  if (end > start) return { kind: 'word', value: foldCase(sql.slice(start, end)), start, end };
  if ((end = endOf(NUMBER, sql, start)) > start) return asWritten('number', end);
  if ((end = endOf(PARAMETER, sql, start)) > start) return asWritten('parameter', end);
  if ((end = endOf(DOLLAR_TAG, sql, start)) > start && sql[end] === '$')
    return asWritten('escaped', endOfDollarQuote(sql, start, end + 1));
  return asWritten('symbol', start + 1);
}

/** Postgres leaves letters beyond ASCII as they are. */
const foldCase = (word: string) =>
  BEYOND_ASCII.test(word) ? word.replace(CAPITALS, (capitals) => capitals.toLowerCase()) : word.toLowerCase();

function endOf(pattern: RegExp, sql: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(sql) ? pattern.lastIndex : start;
}

function endOfQuote(sql: string, start: number): number {
  const quote = sql[start] as string;
  let end = sql.indexOf(quote, start + 1);
  while (end >= 0 && sql[end + 1] === quote) end = sql.indexOf(quote, end + 2);
  return end < 0 ? sql.length : end + 1;
}

function endOfEscapes(sql: string, start: number): number {
  for (let at = start + 1; at < sql.length; at++) {
    if (sql[at] === '\\' || (sql[at] === "'" && sql[at + 1] === "'")) at++;
    else if (sql[at] === "'") return at + 1;
  }
  return sql.length;
}

/** Block comments nest. */
function endOfComment(sql: string, start: number): number {
  let depth = 0;
  for (let at = start; at < sql.length; at++) {
    const step = sql.startsWith('/*', at) ? 1 : sql.startsWith('*/', at) ? -1 : 0;
    if (step === 0) continue;
    at++;
    if ((depth += step) === 0) return at + 1;
  }
  return sql.length;
}

/** A tag holds no dollar sign, so each stretch between two of them is compared once. */
function endOfDollarQuote(sql: string, start: number, bodyStart: number): number {
  const tag = sql.slice(start, bodyStart);
  for (let at = sql.indexOf('$', bodyStart); at >= 0; at = sql.indexOf('$', at + 1))
    if (sql.startsWith(tag, at)) return at + tag.length;
  return sql.length;
}
