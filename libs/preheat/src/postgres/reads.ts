import { isSymbol, type Token, tokensOf, wordOf } from './tokens.js';

const READS = new Set<unknown>(['select', 'values', 'table']);
const CHANGES = new Set<unknown>(['update', 'delete']);
/** Most SQL is one SELECT with none of these, and so needs no closer look. */
const SELECT = /^\s*select\b/i;
const MAY_BE_MORE = /;|\binto\b/i;

/** Replaces each statement that only reads, and so could be a subquery. All else stays as it is. */
export function mapReads(sql: string, replace: (read: string) => string): string {
  if (SELECT.test(sql) && !MAY_BE_MORE.test(sql)) return replace(sql);
  let [result, copied] = ['', 0];
  for (const statement of statementsOf(sql)) {
    if (!isRead(statement)) continue;
    const [{ start }, { end }] = [statement[0] as Token, statement.at(-1) as Token];
    result += sql.slice(copied, start) + replace(sql.slice(start, end));
    copied = end;
  }
  return result + sql.slice(copied);
}

function* statementsOf(sql: string): Generator<Token[]> {
  let statement: Token[] = [];
  let depth = 0;
  for (const token of tokensOf(sql)) {
    // The statements of a function's body are not run now, and only a parser can tell where they end.
    if (wordOf(token) === 'atomic' && wordOf(statement.at(-1)) === 'begin') return;
    depth += stepOf(token);
    if (depth === 0 && isSymbol(token, ';')) {
      yield statement;
      statement = [];
    } else if (token.kind !== 'comment') statement.push(token);
  }
  yield statement;
}

const stepOf = (token: Token) => Number(isSymbol(token, '(')) - Number(isSymbol(token, ')'));

function isRead(statement: readonly Token[]): boolean {
  const first = wordOf(statement.find((token) => !isSymbol(token, '(')));
  if (first !== 'with' && !READS.has(first)) return false;
  // INSERT, MERGE and SELECT INTO. The word is reserved, so it can be a name only in these two places.
  const isName = (at: number) => isSymbol(statement[at - 1], '.') || wordOf(statement[at - 1]) === 'as';
  if (statement.some((token, at) => wordOf(token) === 'into' && !isName(at))) return false;
  return first !== 'with' || !changesRows(statement);
}

/** Whether a WITH has an UPDATE or a DELETE as one of its parts, or as its main statement. */
function changesRows(statement: readonly Token[]): boolean {
  let depth = 0;
  for (const [at, token] of statement.entries()) {
    depth += stepOf(token);
    if (depth === 0 && READS.has(wordOf(token))) return false;
    if (!CHANGES.has(wordOf(token))) continue;
    const [previous, earlier] = [statement[at - 1], wordOf(statement[at - 2])];
    if (depth === 0 && !isSymbol(previous, ',') && at > 1) return true;
    if (isSymbol(previous, '(') && (earlier === 'as' || earlier === 'materialized')) return true;
  }
  return false;
}
