import type { A_Const, Node, RangeVar } from 'libpg-query';
import { setFlagsFromString } from 'node:v8';

type Kind = Node extends infer One ? (One extends unknown ? keyof One : never) : never;
export type NodeOf<K extends Kind> = Extract<Node, Record<K, unknown>>[K];

export interface ParsedStatement {
  readonly text: string;
  readonly tree: Node;
}

/** Parses with Postgres's own grammar, which is loaded only once there is SQL to look at. */
export async function parse(sql: string): Promise<ParsedStatement[]> {
  const parser = await import('libpg-query');
  const bytes = Buffer.from(sql);
  await parser.loadModule();
  const { stmts = [] } = withoutOptimizing(() => parser.parseSync(sql));
  return stmts.flatMap(({ stmt, stmt_location: start = 0, stmt_len: length }) =>
    stmt ? { text: bytes.toString('utf8', start, length ? start + length : undefined), tree: stmt } : [],
  );
}

/**
 * V8 optimizes WebAssembly that runs often, and on Node 24 that takes a gigabyte for the grammar's one huge
 * function. The filter names no function, and is lifted before any other module can run.
 */
function withoutOptimizing<T>(call: () => T): T {
  setFlagsFromString('--wasm-tier-up-filter=2000000000');
  try {
    return call();
  } finally {
    setFlagsFromString('--wasm-tier-up-filter=-1');
  }
}

/** A literal of a sample. With a `slot`, other statements of its shape have other values there. */
export type Constant = A_Const & { slot?: number };

export function numberSlots(tree: Node, slotAt: ReadonlyMap<number, number>): void {
  for (const constant of findAll('A_Const', tree) as Constant[])
    constant.slot = slotAt.get(constant.location ?? 0);
}

/** The node's content, if it is of that kind. */
export function as<K extends Kind>(kind: K, node: Node | undefined): NodeOf<K> | undefined {
  return (node as Partial<Record<K, NodeOf<K>>> | undefined)?.[kind];
}

/** Every value under that key, at any depth. With `isShallow`, not those within another such value. */
export function findAll<K extends Kind>(kind: K, tree: unknown, isShallow?: boolean): NodeOf<K>[];
export function findAll(field: string, tree: unknown): unknown[];
export function findAll(key: string, tree: unknown, isShallow = false): unknown[] {
  const found: unknown[] = [];
  const visit = (part: unknown) => {
    if (typeof part !== 'object' || part === null) return;
    for (const [name, value] of Object.entries(part)) {
      if (name === key) found.push(value);
      if (name !== key || !isShallow) visit(value);
    }
  };
  visit(tree);
  return found;
}

/** The parts of a dotted name. A star is `*`. */
export const partsOf = (name: readonly Node[] = []) => name.map((part) => as('String', part)?.sval ?? '*');

export const lastPartOf = (name: readonly Node[] | undefined) => partsOf(name).at(-1) ?? '';

export const quote = (name: string) => `"${name.replaceAll('"', '""')}"`;

/** As `to_regclass` takes it. */
export const nameOf = ({ schemaname, relname = '' }: RangeVar) =>
  schemaname ? `${quote(schemaname)}.${quote(relname)}` : quote(relname);
