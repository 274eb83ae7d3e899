import type { Dice } from '../../faults/history/dice.js';

// Every table, view and subquery has the columns id, a and b, which hold keys, and n, a small number.
// So any of them can stand wherever another can.

const KEYS = 7;
const TABLES = ['t0', 't1', 't2', 'link'];
const KEY_COLUMNS = ['id', 'a', 'b'];

const KEY_TYPES = {
  integer: {
    types: ['smallint', 'integer', 'bigint'],
    spellings: (key: number) => [key, `${key}`, `0${key}`],
  },
  text: { types: ['text', 'varchar(20)'], spellings: (key: number) => [`K${key} é`] },
  citext: { types: ['citext'], spellings: (key: number) => [`key${key}`, `KEY${key}`] },
  uuid: {
    types: ['uuid'],
    spellings: (key: number) => [
      `aaaaaaaa-0000-0000-0000-00000000000${key}`,
      `AAAAAAAA${'0'.repeat(23)}${key}`,
    ],
  },
};
export type KeyType = keyof typeof KEY_TYPES;
export const ALL_KEY_TYPES = Object.keys(KEY_TYPES) as KeyType[];

/** Makes up a schema, and queries and writes for it. Some are not valid SQL, which the caller finds by trying. */
export class Generator {
  private values: unknown[] = [];
  private ctes: string[] = [];
  private names = 0;

  constructor(
    private readonly dice: Dice,
    private readonly schema: string,
    private readonly keyType: KeyType,
  ) {}

  tables(): string {
    const { dice, schema } = this;
    const type = () => dice.pick(KEY_TYPES[this.keyType].types);
    const tables = TABLES.map(
      (name) => `CREATE TABLE ${schema}.${name} (id ${type()}, a ${type()}, b ${type()}, n int,
        PRIMARY KEY (${name === 'link' ? 'id, a' : 'id'}));`,
    );
    const constraints = TABLES.flatMap((name) =>
      ['a', 'b'].map((column) => {
        const parent = `${schema}.${dice.pick(TABLES.slice(0, 3))}`;
        const action = dice.pick(['CASCADE', 'SET NULL', 'SET NULL']);
        const key = `FOREIGN KEY (${column}) REFERENCES ${parent} ON UPDATE CASCADE ON DELETE ${action} NOT VALID`;
        return dice.oneIn(6) ? '' : `ALTER TABLE ${schema}.${name} ADD ${key};`;
      }),
    );
    const rows = TABLES.flatMap((name) => Array.from({ length: 12 }, () => `${this.insert(name)};`));
    return `CREATE SCHEMA ${schema}; ${[...tables, ...rows, ...constraints].join('\n')} ${this.view()};
      CREATE FUNCTION ${schema}.total() RETURNS int STABLE LANGUAGE sql AS 'SELECT sum(n)::int % 4 FROM ${schema}.t1';
      CREATE FUNCTION ${schema}.unvouched() RETURNS int STABLE LANGUAGE sql AS 'SELECT max(n) FROM ${schema}.t2'`;
  }

  write(): string {
    const { dice } = this;
    const name = dice.pick(TABLES);
    const table = `${this.schema}.${name}`;
    const where = `WHERE ${dice.pick(['id', 'id', 'id', 'a'])} = ${this.literal()}`;
    if (dice.oneIn(25)) return this.view();
    return dice.pick([
      () => this.insert(name),
      () => this.insert(name),
      () => `DELETE FROM ${table} ${where}`,
      () => `UPDATE ${table} SET n = (n + 1) % 4 ${where}`,
      () => `UPDATE ${table} SET n = (n + 1) % 4 ${where}`,
      () =>
        `UPDATE ${table} SET ${dice.pick(KEY_COLUMNS)} = ${dice.oneIn(6) ? 'NULL' : this.literal()} ${where}`,
    ])();
  }

  query(): { sql: string; values: unknown[] } {
    [this.values, this.ctes, this.names] = [[], [], 0];
    const ctes: string[] = [];
    while (this.dice.oneIn(5)) {
      // One may hide a table, or the CTE before it from a reader who gets scopes wrong.
      const name = this.dice.pick(['c0', 'c1', 't0']);
      ctes.push(`${name} AS (${this.select(1, [])})`);
      this.ctes.push(name);
    }
    const select = this.select(2, []);
    const sql = `${ctes.length > 0 ? `WITH ${ctes.join(', ')} ` : ''}SELECT * FROM (${select}) result ORDER BY 1, 2, 3, 4`;
    return { sql, values: this.values };
  }

  private view(): string {
    const { schema, dice } = this;
    return `CREATE OR REPLACE VIEW ${schema}.v AS SELECT x.id, x.a, x.b, y.n FROM ${schema}.t0 x
      LEFT JOIN ${schema}.t1 y ON y.id = x.${dice.pick(KEY_COLUMNS)} WHERE x.n <> ${dice.between(0, 3)}`;
  }

  private insert(name: string): string {
    return `INSERT INTO ${this.schema}.${name} VALUES (${this.literal()}, ${this.literal()}, ${this.literal()},
      ${this.dice.between(0, 3)}) ON CONFLICT DO NOTHING`;
  }

  private select(depth: number, outer: string[]): string {
    const { dice } = this;
    if (depth > 0 && dice.oneIn(12))
      return `(${this.select(depth - 1, outer)}) ${dice.pick(['UNION ALL', 'EXCEPT'])} (${this.select(depth - 1, outer)})`;
    const own: string[] = [];
    let from = this.item(depth, outer, own);
    for (let joins = dice.between(0, depth); joins > 0; joins--) from = this.join(from, depth, outer, own);
    const all = [...own, ...outer];
    const where = dice.oneIn(8) ? '' : `WHERE ${this.condition(own, all, depth)}`;
    const [id, a, b] = KEY_COLUMNS.map(() => this.column(own));
    const body = `FROM ${from} ${where}`;
    if (dice.oneIn(8))
      return `SELECT ${id} AS id, ${a} AS a, ${b} AS b, count(*)::int AS n ${body} GROUP BY 1, 2, 3`;
    const columns = dice.oneIn(5)
      ? `${dice.pick(own)}.*`
      : `${id} AS id, ${a} AS a, ${b} AS b, ${this.number(own, all, depth)} AS n`;
    const limit = dice.oneIn(5)
      ? `ORDER BY 4, 3, 2, 1 LIMIT ${dice.between(1, 3)} OFFSET ${dice.between(0, 1)}`
      : '';
    return `SELECT ${dice.oneIn(8) ? 'DISTINCT' : ''} ${columns} ${body} ${limit}`;
  }

  private join(left: string, depth: number, outer: string[], own: string[]): string {
    const { dice } = this;
    const before = [...own];
    const kind = dice.pick(['', '', 'LEFT', 'LEFT', 'LEFT', 'RIGHT', 'FULL']);
    const right = this.item(depth, outer, own);
    if (dice.oneIn(8)) return `${left} ${kind} JOIN ${right} USING (${dice.pick(KEY_COLUMNS)})`;
    const on = `${this.column(own.slice(-1))} = ${this.column(before)}`;
    const more = dice.oneIn(3)
      ? `${dice.pick(['AND', 'AND', 'AND', 'OR'])} ${this.condition(own, own, depth - 1)}`
      : '';
    return `${left} ${kind} JOIN ${right} ON ${on} ${more}`;
  }

  /** Adds its alias to `own`. It may hide an outer one. */
  private item(depth: number, outer: string[], own: string[]): string {
    const { dice } = this;
    const before = [...own];
    const alias = outer.length > 0 && dice.oneIn(8) ? dice.pick(outer) : `x${this.names++}`;
    own.push(alias);
    const renamed = dice.oneIn(12) ? `${alias} (a, id)` : alias;
    if (depth > 0 && dice.oneIn(5)) {
      const isLateral = before.length > 0 && dice.oneIn(2);
      return `${isLateral ? 'LATERAL' : ''} (${this.select(depth - 1, isLateral ? [...before, ...outer] : outer)}) ${renamed}`;
    }
    if (this.ctes.length > 0 && dice.oneIn(2)) return `${dice.pick(this.ctes)} ${renamed}`;
    return `${this.schema}.${dice.oneIn(15) ? 'v' : dice.pick(TABLES)} ${renamed}`;
  }

  private condition(own: string[], all: string[], depth: number): string {
    const { dice } = this;
    const column = this.column(own);
    const part = () => this.condition(own, all, depth - 1);
    const subquery = (columns: string) => `(SELECT ${columns} FROM (${this.select(depth - 1, all)}) s)`;
    const isKey = () => `${column} = ${this.key()}`;
    const isOuter = () =>
      all.length > own.length ? `${column} = ${this.column(all.slice(own.length))}` : isKey();
    const simple = [
      isKey,
      isKey,
      isOuter,
      isOuter,
      isOuter,
      () => `${this.key()} = ${column}`,
      () => `${column} ${dice.pick(['IN', 'IN', 'NOT IN'])} (${this.key()}, ${this.key()})`,
      () =>
        `${column} ${dice.pick(['= ANY', '= ANY', '<> ALL'])}($${this.values.push([this.value(), this.value()])})`,
      () =>
        `(${column}, ${this.column(own)}) IN ((${this.key()}, ${this.key()}), (${this.key()}, ${this.key()}))`,
      () =>
        `${column} ${dice.pick(['IS NULL', `<> ${this.literal()}`, `IS DISTINCT FROM ${this.literal()}`])}`,
    ];
    const compound = [
      () => `(${part()} AND ${dice.pick(own)}.n <> ${dice.between(0, 3)})`,
      () => `(${part()} AND ${part()})`,
      () => `(${part()} OR ${part()})`,
      () => `(${part()} OR ${part()})`,
      () => `NOT ${part()}`,
      () => `${column} ${dice.pick(['IN', 'IN', 'NOT IN'])} ${subquery(dice.pick(KEY_COLUMNS))}`,
      () => `(${isKey()} AND ${dice.pick(['', 'NOT'])} EXISTS (${this.select(depth - 1, all)}))`,
    ];
    return dice.pick(depth > 0 && dice.oneIn(2) ? compound : simple)();
  }

  private number(own: string[], all: string[], depth: number): string {
    const { dice } = this;
    const n = `${dice.pick(own)}.n`;
    if (depth > 0 && dice.oneIn(4))
      return `(SELECT (count(*) + sum(n))::int FROM (${this.select(depth - 1, all)}) s)`;
    if (dice.oneIn(15)) return `${n} + ${this.schema}.${dice.pick(['total', 'total', 'unvouched'])}()`;
    return dice.oneIn(10) ? `(sum(${n}) OVER ())::int` : n;
  }

  private column(aliases: string[]): string {
    return `${this.dice.oneIn(10) ? '' : `${this.dice.pick(aliases)}.`}${this.dice.pick(KEY_COLUMNS)}`;
  }

  private key(): string {
    const { dice } = this;
    if (dice.oneIn(4)) return this.keyType === 'integer' ? String(dice.between(1, KEYS)) : this.literal();
    return `$${this.values.push(this.value())}${dice.oneIn(5) ? `::${dice.pick(KEY_TYPES[this.keyType].types)}` : ''}`;
  }

  private value(): string | number {
    return this.dice.pick<string | number>(KEY_TYPES[this.keyType].spellings(this.dice.between(1, KEYS)));
  }

  private literal(): string {
    return `'${this.value()}'`;
  }
}
