import { isSymbol, nameOf, type Token, tokensOf, wordOf } from './tokens.js';

/** What can be told of SQL from its words alone. It may err, but only by saying too much. */
export interface Outline {
  /** The first word of each statement. `COMMIT PREPARED` has two. */
  readonly commands: readonly string[];
  /** The names of the tables that it writes to, without their schemas. */
  readonly targets: readonly string[];
  /** It locks rows, or makes a table of them. */
  readonly hasLockOrInto: boolean;
  /** Every word and quoted name in it. */
  readonly names: ReadonlySet<string>;
  /** Those that a bracket follows. */
  readonly calls: ReadonlySet<string>;
}

/** After these, UPDATE names no table: `DO UPDATE`, `FOR UPDATE`, `FOR NO KEY UPDATE`, and MERGE's `THEN UPDATE`. */
const BEFORE_OTHER_UPDATES = new Set(['do', 'for', 'key', 'then']);
const BEFORE_TARGET = new Map([
  ['insert', 'into'],
  ['merge', 'into'],
  ['delete', 'from'],
]);
const LOCKS = new Set(['update', 'share', 'no', 'key']);
const READS = new Set(['select', 'with', 'values', 'table']);

export const codeOf = (sql: string) => tokensOf(sql).filter(({ kind }) => kind !== 'comment');

export function outlineOf(code: readonly Token[]): Outline {
  const commands: string[] = [];
  const targets: string[] = [];
  const [names, calls] = [new Set<string>(), new Set<string>()];
  let [isAtCommand, hasLockOrInto] = [true, false];
  code.forEach((token, at) => {
    if (isSymbol(token, ';')) isAtCommand = true;
    const name = nameOf(token);
    if (name === undefined) return;
    names.add(name);
    if (isSymbol(code[at + 1], '(')) calls.add(name);
    const word = wordOf(token) ?? '';
    const next = wordOf(code[at + 1]);
    if (isAtCommand) commands.push(next === 'prepared' ? `${word} ${next}` : word);
    if (isAtCommand && word === 'copy') targets.push(...tableAt(code, at + 1));
    isAtCommand = false;

    if (word === 'update' && !BEFORE_OTHER_UPDATES.has(wordOf(code[at - 1]) ?? ''))
      targets.push(...tableAt(code, at + 1));
    else if (next !== undefined && BEFORE_TARGET.get(word) === next) targets.push(...tableAt(code, at + 2));
    hasLockOrInto ||= word === 'into' || (word === 'for' && LOCKS.has(next ?? ''));
  });
  return { commands, targets, hasLockOrInto, names, calls };
}

export const isRead = (command: string) => READS.has(command);

/** One SELECT that, by its words, changes and locks nothing. */
export const isOneRead = ({ commands, targets, hasLockOrInto }: Outline) =>
  commands.length === 1 && commands.every(isRead) && targets.length === 0 && !hasLockOrInto;

/** The last part of `ONLY (database.schema.table)`, if that stands there. */
function tableAt(code: readonly Token[], start: number): string[] {
  let at = start;
  if (wordOf(code[at]) === 'only') at += isSymbol(code[at + 1], '(') ? 2 : 1;
  for (let parts = 1; parts < 3 && isSymbol(code[at + 1], '.'); parts++) at += 2;
  const name = nameOf(code[at]);
  return name === undefined ? [] : [name];
}
