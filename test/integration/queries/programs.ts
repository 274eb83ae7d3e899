import type pg from 'pg';
import type { Dice } from '../../faults/history/dice.js';

// Seeded programs of a whole application, for differential.spec.ts. No statement ever waits for another's lock.

export const ROLES = 'CREATE ROLE clerk; CREATE ROLE guest; CREATE ROLE readers; GRANT readers TO guest';

export const SCHEMA = `
  CREATE TYPE mood AS ENUM ('calm', 'glad');
  CREATE TABLE makers (id int PRIMARY KEY, name text, mood mood DEFAULT 'calm');
  CREATE TABLE items (id int PRIMARY KEY, maker_id int REFERENCES makers ON DELETE CASCADE, tenant text,
    price numeric CHECK (price >= 0), at timestamptz DEFAULT '2020-03-01Z', data jsonb, bytes bytea DEFAULT 'ab');
  CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
  CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (3);
  CREATE TABLE late PARTITION OF events FOR VALUES FROM (3) TO (99);
  CREATE TABLE members (tenant text PRIMARY KEY);
  CREATE VIEW offers AS SELECT id, price FROM items;
  CREATE SCHEMA other;
  CREATE SCHEMA aside;
  CREATE TABLE other.items (LIKE items INCLUDING ALL);
  CREATE SEQUENCE tickets;
  CREATE FUNCTION act_for(text) RETURNS text STABLE LANGUAGE sql AS $$ SELECT set_config('app.tenant', $1, false) $$;
  CREATE FUNCTION raise(int) RETURNS int LANGUAGE sql AS 'UPDATE items SET price = price + 1 WHERE id = $1 RETURNING id';
  CREATE FUNCTION name_of(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT name FROM makers WHERE id = $1';
  INSERT INTO makers SELECT n, 'maker ' || n FROM generate_series(1, 3) n;
  INSERT INTO items SELECT n, n % 3 + 1, (ARRAY['acme', 'zenith'])[n % 2 + 1], n FROM generate_series(1, 4) n;
  INSERT INTO other.items SELECT n, 1, 'acme', 100 + n FROM generate_series(1, 3) n;
  INSERT INTO events SELECT n, 'new' FROM generate_series(1, 4) n;
  INSERT INTO members VALUES ('acme');
  GRANT USAGE ON SCHEMA other TO clerk;
  GRANT ALL ON ALL TABLES IN SCHEMA public, other TO clerk;
  GRANT SELECT ON items, makers, offers TO readers;
  ALTER TABLE items ENABLE ROW LEVEL SECURITY;
  CREATE POLICY visible ON items USING (tenant = current_setting('app.tenant', true))`;

export type Statement = pg.QueryConfig & { rowMode?: 'array' };

/** The statements of one step are all sent at once. At most one connection's are not reads. */
export interface Step {
  readonly statements: readonly (readonly [connection: number, statement: Statement])[];
  readonly changesSchema?: boolean;
}

// In all of these, # stands for a small number, and a|b in angle brackets for a choice.

const READS = [
  'SELECT * FROM items WHERE id = $1',
  'SELECT at::text, bytes::text, price FROM items WHERE id = $1',
  'SELECT i.price, m.* FROM items i LEFT JOIN makers m ON m.id = i.maker_id WHERE i.id = $1',
  'SELECT name, ARRAY(SELECT id FROM items WHERE maker_id = m.id ORDER BY id) FROM makers m WHERE id = $1',
  'SELECT count(*), sum(price) FROM items',
  'SELECT * FROM makers WHERE id IN (1, #) ORDER BY id',
  'SELECT * FROM offers WHERE id = $1',
  'SELECT * FROM <events|events|late> WHERE id = $1',
  "SELECT coalesce(current_setting('app.tenant', true), ''), current_user, name FROM makers WHERE id = 1",
];

const ODD_READS = [
  'SELECT 1 / (price - #) FROM items WHERE id = 1',
  "SELECT name FROM makers WHERE id = '<1|one>'",
  'SELECT extra FROM items WHERE id = $1',
  'SELECT name_of(id) FROM makers WHERE id = $1',
  'SELECT id FROM makers WHERE id = 1; SELECT price FROM items WHERE id = 1',
];

const WRITES = [
  'UPDATE items SET price = price <+|-> # WHERE id = #',
  `UPDATE items SET maker_id = #, tenant = '<acme|zenith>', data = '{"n": #}' WHERE id = #`,
  "INSERT INTO items VALUES (#, #, '<acme|zenith>', #) ON CONFLICT (id) DO UPDATE SET price = #",
  "INSERT INTO makers VALUES (#, 'new') ON CONFLICT (id) DO UPDATE SET name = makers.name || '#'",
  'DELETE FROM <items|items|makers|events> WHERE id = #',
  'UPDATE offers SET price = # WHERE id = #',
  "INSERT INTO events VALUES (#, 'new') ON CONFLICT (id) DO UPDATE SET note = events.note || '#'",
  "UPDATE <late SET note = 'direct #'|events SET id = #> WHERE id = #",
  "INSERT INTO members VALUES ('<acme|zenith>')",
  "DELETE FROM members WHERE tenant = '<acme|zenith>'",
  'SELECT raise(#)',
  "SELECT nextval('tickets'), id FROM makers WHERE id = 1",
  'SELECT price FROM items WHERE id = # FOR UPDATE',
  'WITH changed AS (UPDATE items SET price = # WHERE id = # RETURNING id) SELECT * FROM changed',
  'DO $$ BEGIN UPDATE items SET price = # WHERE id = #; END $$',
];

const SETTINGS = [
  'SET <|LOCAL >ROLE <clerk|clerk|guest|NONE>',
  "SET <|LOCAL >app.tenant = '<acme|zenith>'",
  "SET ROLE clerk; SET app.tenant = '<acme|zenith>'; SET app.maker = #",
  "SELECT set_config('app.tenant', '<acme|zenith>', <true|false>) FROM makers LIMIT 1",
  "SELECT public.act_for('<acme|zenith>')",
  "SET <|LOCAL >TIME ZONE '<UTC|Asia/Tokyo>'",
  'SET <|LOCAL >search_path = <other, public|public>',
  'SET <bytea_output = escape|row_security = off|session_replication_role = replica>',
  'CREATE TEMPORARY TABLE makers AS SELECT # AS id, current_user::text AS name',
  'RESET ROLE; RESET ALL; DISCARD TEMP',
  'RESET ROLE; RESET ALL; DISCARD TEMP',
  'RESET ROLE; RESET ALL; DISCARD TEMP',
];

const IN_TRANSACTION = ['SAVEPOINT one', 'ROLLBACK TO one', 'RELEASE one'];

const DDL = [
  'ALTER TABLE items <ADD extra int DEFAULT #|DROP extra>',
  'ALTER TABLE makers ALTER name TYPE <text|varchar(99)|text USING upper(name)>',
  'ALTER TABLE items <ENABLE|ENABLE|DISABLE> ROW LEVEL SECURITY',
  "ALTER POLICY visible ON items USING (tenant = current_setting('app.tenant', true))",
  "ALTER POLICY visible ON items USING (maker_id::text = current_setting('app.maker', true))",
  'ALTER POLICY visible ON items USING (tenant IN (SELECT tenant FROM members))',
  'CREATE OR REPLACE VIEW offers AS SELECT id, price * # AS price FROM <items|other.items>',
  'ALTER VIEW offers OWNER TO <clerk|postgres>',
  "ALTER TYPE mood RENAME VALUE <'calm' TO 'cool'|'cool' TO 'calm'>",
  '<GRANT SELECT ON makers TO|REVOKE SELECT ON makers FROM> <clerk|readers>',
  '<GRANT USAGE ON SCHEMA other TO|REVOKE USAGE ON SCHEMA other FROM> clerk',
  '<GRANT readers TO|REVOKE readers FROM> guest',
  'ALTER ROLE clerk <|NO>BYPASSRLS',
  "<CREATE TABLE other.makers AS SELECT # AS id, text 'other' AS name|DROP TABLE other.makers>",
  'ALTER TABLE events <DETACH PARTITION late|ATTACH PARTITION late FOR VALUES FROM (3) TO (99)>',
  'ALTER TABLE items SET SCHEMA aside; ALTER TABLE other.items SET SCHEMA public; ALTER TABLE aside.items SET SCHEMA other',
  'ALTER TABLE items DISABLE TRIGGER USER; UPDATE items SET price = price + 1; ALTER TABLE items ENABLE TRIGGER USER',
];

export class Program {
  /** The connections that are in a transaction. Of those, only the writer may write. */
  private readonly open = new Set<number>();
  private writer: number | undefined;

  constructor(
    private readonly dice: Dice,
    private readonly connections: number,
  ) {}

  *steps(count: number): Generator<Step> {
    const { dice } = this;
    for (let step = 0; step < count; step++) {
      const at = dice.between(0, this.connections - 1);
      const chance = dice.between(1, 100);
      if (chance <= 30) yield this.around(at, []);
      else if (chance <= 50) yield this.readEverywhere();
      else if (chance <= 68) yield this.write(at);
      else if (chance <= 83) yield this.around(at, SETTINGS);
      else if (chance <= 95) yield this.transact(at);
      else yield* this.alone(at, chance > 96);
    }
  }

  /** One of the statements, with reads queued before and behind it. */
  private around(at: number, choices: readonly string[]): Step {
    const reads = () => Array.from({ length: this.dice.between(0, 2) }, () => this.read());
    const middle = choices.length > 0 ? { text: this.fill(this.dice.pick(choices)) } : this.read();
    return { statements: [...reads(), middle, ...reads()].map((statement) => [at, statement]) };
  }

  private readEverywhere(): Step {
    const read = this.read();
    return { statements: Array.from({ length: this.connections }, (_, at) => [at, read]) };
  }

  private write(wanted: number): Step {
    const at = this.writer ?? wanted;
    if (this.open.has(at)) this.writer = at;
    return this.around(at, WRITES);
  }

  private transact(wanted: number): Step {
    const at = this.open.size > 1 ? this.dice.pick([...this.open]) : wanted;
    if (!this.open.has(at)) {
      this.open.add(at);
      return this.around(at, ['BEGIN', 'BEGIN; SAVEPOINT one', 'BEGIN ISOLATION LEVEL REPEATABLE READ']);
    }
    return this.dice.oneIn(3) ? this.around(at, IN_TRANSACTION) : this.end(at);
  }

  private end(at: number): Step {
    this.open.delete(at);
    if (this.writer === at) this.writer = undefined;
    return this.around(at, ['COMMIT', 'COMMIT', 'ROLLBACK']);
  }

  /** What locks whole tables. */
  private *alone(at: number, changesSchema: boolean): Generator<Step> {
    for (const other of this.open) yield this.end(other);
    const sql = changesSchema ? this.dice.pick(DDL) : 'TRUNCATE <events|late|members>';
    const text = `SET LOCAL ROLE postgres; SET LOCAL search_path = public; ${sql}`;
    yield { ...this.around(at, [text]), changesSchema };
  }

  private read(): Statement {
    const { dice } = this;
    const text = this.fill(dice.pick(dice.oneIn(10) ? ODD_READS : READS));
    const values = text.includes('$1') ? [dice.pick([1, 1, 3, '3'])] : undefined;
    return { text, values, rowMode: dice.oneIn(4) ? 'array' : undefined };
  }

  private fill(sql: string): string {
    return sql
      .replace(/<([^<>]*\|[^<>]*)>/g, (_, choices: string) => this.dice.pick(choices.split('|')))
      .replaceAll('#', () => String(this.dice.between(1, 4)));
  }
}
