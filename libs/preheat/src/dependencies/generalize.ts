import { hash } from 'node:crypto';
import { isOneRead, outlineOf } from '../postgres/outline.js';
import { isSymbol, type Token, tokensOf, wordOf } from '../postgres/tokens.js';

/** Postgres reads these words as times, as in `'now'::timestamp`. */
export const RELATIVE_TIME = /\b(now|today|tomorrow|yesterday)\b/i;

const INTEGER = /^(0|[1-9]\d*)$/;
const DECIMAL = /^\d+\.\d+$/;
const TAKE_A_SETTING = new Set(['current_setting', 'set_config']);

/** One literal or parameter, or all those of an `IN` list. */
interface Slot {
  /** What kind of literal it is, or the parameter's number among the shape's. */
  readonly mark: string;
  /** Of literals their values, and of parameters their numbers in the statement. */
  readonly items: readonly string[];
  /** As it is written, and the first item alone. */
  readonly text: string;
  readonly first: string;
}

/** What statements share if they differ only in their literals, the lengths of their lists, and their comments. */
export class Shape {
  readonly digest: string;

  constructor(
    key: string,
    /** The text around the slots. */
    readonly pieces: readonly string[],
    /** One SELECT that, by its words, changes and locks nothing. */
    readonly isOneRead: boolean,
  ) {
    this.digest = hash('sha256', key, 'base64url').slice(0, 22);
  }

  /** With no value in it, so that it may be shown. */
  get label(): string {
    const text = this.pieces.join('?');
    const values = tokensOf(text).filter(
      ({ kind }) => kind === 'string' || kind === 'escaped' || kind === 'number',
    );
    const between = [...values, { start: text.length }].map(({ start }, at) =>
      text.slice(values[at - 1]?.end, start),
    );
    return between.join('?').replace(/\s+/g, ' ').trim();
  }
}

/** The values of an `IN` list, for which one parameter stands. */
export class InList {
  constructor(readonly values: readonly unknown[]) {}
}

/** SQL, split into its shape and what fills that. TypeORM's second query for `findOne`, for one, has `IN (7)` in it. */
export class Generalized {
  /** With the shape and the values, it says all that the statement does. */
  readonly variant: string;

  constructor(
    readonly shape: Shape,
    private readonly slots: readonly Slot[],
  ) {
    this.variant = JSON.stringify(slots.map(({ text }) => text));
  }

  /** The statement with one item in each list, and the slot of each literal by its offset in bytes. It is never run. */
  get sample(): { text: string; slotAt: Map<number, number> } {
    const slotAt = new Map<number, number>();
    let [text, bytes] = ['', 0];
    this.shape.pieces.forEach((piece, at) => {
      const slot = this.slots[at];
      const filling = !slot ? '' : isParameter(slot) ? slot.mark : slot.first;
      slotAt.set((bytes += Buffer.byteLength(piece)), at);
      bytes += Buffer.byteLength(filling);
      text += piece + filling;
    });
    return { text, slotAt };
  }

  literalsIn(slot: number): readonly string[] | undefined {
    return this.slots[slot]?.items;
  }

  /** The values for the sample's parameters. */
  valuesOf(given: readonly unknown[]): unknown[] {
    const values: unknown[] = [];
    for (const { mark, items } of this.slots.filter(isParameter)) {
      const all = items.map((number) => given[Number(number) - 1]);
      values[Number(mark.slice(1)) - 1] = all.length > 1 ? new InList(all) : all[0];
    }
    return values;
  }
}

/** The SQL that a shape's pieces and a variant were taken from, less its comments. */
export function textOf(pieces: readonly string[], variant: string): string {
  const fillings = JSON.parse(variant) as string[];
  return pieces.map((piece, at) => piece + (fillings[at] ?? '')).join('');
}

interface Shapes {
  get(key: string): Shape | undefined;
  set(key: string, shape: Shape): unknown;
}

/** The SQL must have no zero byte, which Postgres refuses, and which marks the slots in a shape's key. */
export function generalize(sql: string, shapes: Shapes = new Map()): Generalized {
  const tokens = tokensOf(sql);
  const uses = new Map<string, number>();
  for (const { kind, value } of tokens) if (kind === 'parameter') uses.set(value, (uses.get(value) ?? 0) + 1);
  const renamed = new Map<string, string>();
  const pieces = [''];
  const slots: Slot[] = [];
  let key = '';
  let copied = 0;
  const copyUpTo = (start: number, end: number, extra = '') => {
    const text = sql.slice(copied, start) + extra;
    pieces[pieces.length - 1] += text;
    key += text;
    copied = end;
  };

  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as Token;
    if (token.kind === 'comment') copyUpTo(token.start, token.end, ' ');
    const kind = kindOf(tokens, at);
    if (kind === undefined) continue;
    const items = listAt(tokens, at, kind, uses) ?? [token];
    const isNegative = kind === 'integer' && token.value !== '0' && isNegated(tokens, at);
    const [start, end] = [token.start - Number(isNegative), (items.at(-1) as Token).end];
    if (kind === 'parameter' && !renamed.has(token.value)) renamed.set(token.value, `$${renamed.size + 1}`);
    const mark = kind === 'parameter' ? (renamed.get(token.value) as string) : isNegative ? 'negative' : kind;
    const prefix = isNegative ? '-' : '';
    const values = items.map(({ value }) => (kind === 'parameter' ? value.slice(1) : prefix + value));
    slots.push({ mark, items: values, text: sql.slice(start, end), first: sql.slice(start, token.end) });
    copyUpTo(start, end);
    pieces.push('');
    key += `\0${mark}\0`;
    at += 2 * (items.length - 1);
  }
  copyUpTo(sql.length, sql.length);

  let shape = shapes.get(key);
  if (!shape) {
    const outline = outlineOf(tokens.filter(({ kind }) => kind !== 'comment'));
    shapes.set(key, (shape = new Shape(key, pieces, isOneRead(outline))));
  }
  return new Generalized(shape, slots);
}

const isParameter = ({ mark }: Slot) => mark.startsWith('$');

/** `undefined` for a token that stays in the shape, since the analysis may go by its very text. */
function kindOf(tokens: readonly Token[], at: number): string | undefined {
  const { kind, value = '' } = tokens[at] ?? {};
  if (kind === 'parameter') return kind;
  if (kind === 'number') return INTEGER.test(value) ? 'integer' : DECIMAL.test(value) ? 'decimal' : undefined;
  if (kind !== 'string' || RELATIVE_TIME.test(value) || TAKE_A_SETTING.has(wordOf(tokens[at - 2]) ?? ''))
    return undefined;
  // Postgres joins two strings that stand on lines of their own.
  const next = tokens[at + 1]?.kind;
  return next === 'string' || next === 'comment' ? undefined : kind;
}

/** The items of `IN (…)`, if they begin here and are alike. A parameter has one type in all its uses, so it may have no other. */
function listAt(tokens: readonly Token[], start: number, kind: string, uses: ReadonlyMap<string, number>) {
  if (!isSymbol(tokens[start - 1], '(') || wordOf(tokens[start - 2]) !== 'in') return undefined;
  const items: Token[] = [];
  for (let at = start; kindOf(tokens, at) === kind; at += 2) {
    const token = tokens[at] as Token;
    if (kind === 'parameter' && uses.get(token.value) !== 1) return undefined;
    items.push(token);
    if (isSymbol(tokens[at + 1], ')')) return items;
    if (!isSymbol(tokens[at + 1], ',')) return undefined;
  }
  return undefined;
}

function isNegated(tokens: readonly Token[], at: number): boolean {
  const [before, minus] = [tokens[at - 2], tokens[at - 1]];
  const isOperand = ['=', '(', ','].some((symbol) => isSymbol(before, symbol));
  return isOperand && isSymbol(minus, '-') && minus?.end === tokens[at]?.start;
}
