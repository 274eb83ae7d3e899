import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';
import { createDatabase, startPgBouncer } from '../../support/index.js';
import { AnySql, type App, methodApps, untilKept } from './app.js';

const { start, commit, warnings, database, newPool, closeLater } = methodApps(`${BLOG_TABLES} ${BLOG_ROWS}
  CREATE TABLE comments (id bigint PRIMARY KEY, article_id int REFERENCES articles, at timestamptz);
  INSERT INTO comments VALUES (10, 1, '2020-01-01Z'), (11, 3, '2020-01-01Z');
  CREATE TABLE notes (id int PRIMARY KEY, body text);
  INSERT INTO notes VALUES (1, 'one'), (2, 'two');
  CREATE VIEW bylines AS SELECT a.id, name FROM articles a JOIN authors u ON u.id = author_id;
  CREATE VIEW recent AS SELECT * FROM comments WHERE at > statement_timestamp() - interval '1 day';
  CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM articles;
  CREATE TYPE mood AS ENUM ('calm');
  CREATE SEQUENCE tickets;
  CREATE FUNCTION name_of(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT name FROM authors WHERE id = $1';
  CREATE FUNCTION liar(int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT name FROM authors WHERE id = $1';
  CREATE FUNCTION byline(articles) RETURNS text STABLE LANGUAGE sql AS 'SELECT name_of($1.author_id)';
  CREATE FUNCTION signature(articles) RETURNS text STABLE LANGUAGE sql AS 'SELECT name_of($1.author_id)';
  CREATE FUNCTION behind_operator(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT name_of($1)';
  CREATE OPERATOR ### (RIGHTARG = int, FUNCTION = behind_operator)`);

let app: App;
let sql: AnySql;
beforeAll(async () => {
  app = await start([AnySql]);
  sql = app.get(AnySql);
  await sql.rows('SELECT FROM authors, articles, comments, notes');
});
beforeEach(() => void warnings.splice(0));

describe('what a statement depends on', () => {
  it.each<[string, unknown[], string[]]>([
    ['SELECT * FROM articles WHERE id = $1', ['01'], ['articles.id: 1']],
    ['SELECT * FROM articles WHERE slug = $1 AND author_id = $2', ['absent', 1], ['articles.slug: absent']],
    ['SELECT count(*) FROM articles WHERE author_id = ANY($1)', [[1, 2]], ['articles.author_id: 1,2']],
    ['SELECT * FROM articles WHERE id IN (1, 3) LIMIT 1', [], ['articles.id: 1,3']],
    [
      'SELECT * FROM articles WHERE id = $1 OR slug = $2',
      [1, 'cocoa'],
      ['articles.id: 1', 'articles.slug: cocoa'],
    ],
    [
      `SELECT count(*) FROM comments c JOIN articles a ON a.id = c.article_id JOIN authors u ON u.id = a.author_id
       WHERE u.email = $1`,
      ['ann@example.com'],
      ['articles.author_id: 1', 'authors.email: ann@example.com', 'comments.article_id: 1,2'],
    ],
    [
      'SELECT (SELECT max(id) FROM comments WHERE article_id = a.id) FROM unnest($1::int[]) k JOIN articles a ON id = k',
      [[3]],
      ['articles.id: 3', 'comments.article_id: 3'],
    ],
    ['SELECT name_of(author_id) FROM articles WHERE id = $1', [1], ['articles.id: 1', 'authors']],
    ['SELECT a.signature FROM articles a WHERE id = $1', [1], ['articles.id: 1', 'authors']],
    ['SELECT * FROM articles WHERE id = -1', [], ['articles.id: -1']],
    ['SELECT * FROM comments WHERE id = $1 AND at < $2', [10, new Date(2e12)], ['comments.id: 10']],
    ['SELECT * FROM articles WHERE title = $1', ['Tea'], ['articles']],
    ['SELECT * FROM articles WHERE lower(slug) = $1', ['tea'], ['articles']],
    ['SELECT * FROM articles WHERE id = $1 OR published', [1], ['articles']],
    ['SELECT * FROM articles WHERE id = $1::float8', [1], ['articles']],
    ['SELECT $1::numeric, * FROM articles WHERE id = $1', [1], ['articles']],
    ['SELECT * FROM articles WHERE slug = $1::varchar(3)', ['teapot'], ['articles']],
    ['SELECT * FROM articles WHERE slug = ANY($1)', ['{tea}'], ['articles']],
    ["SELECT * FROM articles WHERE slug = 'a IN (5)'", [], ['articles.slug: a IN (5)']],
    ['SELECT * FROM (SELECT * FROM articles ORDER BY title LIMIT 1) a WHERE id = $1', [1], ['articles']],
    [
      'SELECT * FROM articles a LEFT JOIN authors u ON u.id = a.author_id AND a.id = $1',
      [1],
      ['articles', 'authors'],
    ],
    ['SELECT * FROM bylines, authors WHERE authors.id = $1', [1], ['articles', 'authors']],
    ['WITH articles AS (SELECT * FROM notes) SELECT * FROM articles WHERE id = $1', [1], ['notes']],
    ['SELECT * FROM notes /* a trace */ WHERE id = 2;', [], ['notes.id: 2']],
    ['SELECT * FROM articles WHERE id = - (1)', [], ['articles']],
  ])('%s', async (text, values, expected) => {
    await sql.rows(text, values);

    expect(warnings).toEqual([]);
    expect(await app.dependencies('AnySql.rows', [text, values])).toEqual(expected);
  });
});

describe('what cannot be kept fresh runs uncached, and says why once', () => {
  it.each<[string, RegExp, unknown[]?]>([
    ['SELECT * FROM comments WHERE at < now()', /calls now\(\)/],
    ['SELECT * FROM comments WHERE at < CURRENT_DATE', /uses CURRENT_DATE/],
    ["SELECT * FROM comments WHERE at < 'now'::timestamp", /has 'now' in its SQL/],
    ['SELECT * FROM comments WHERE at < $1', /a time that moves/, ['tomorrow']],
    ['SELECT age(at) FROM comments', /age\(\) with one argument/],
    ['SELECT * FROM recent', /calls statement_timestamp\(\)/],
    ['SELECT * FROM articles ORDER BY random()', /calls random\(\)/],
    ['SELECT * FROM articles TABLESAMPLE bernoulli(50)', /TABLESAMPLE/],
    ['SELECT liar(1)', /calls liar\(\).*functions: \{ liar: /],
    ['SELECT ### 1', /calls behind_operator\(\)/],
    ['SELECT a.byline FROM articles a', /calls byline\(\)/],
    ['SELECT * FROM totals', /public.totals, which can have no trigger/],
    ['SELECT count(*) FROM pg_class', /pg_class, which can have no trigger/],
    ["SELECT current_setting('app.tenant', true) FROM notes", /reads a setting/],
    ["SELECT nextval('tickets')", /calls nextval\(\)/],
    ['SELECT * FROM notes FOR UPDATE', /writes, locks rows/],
    ['SELECT xmin FROM notes', /reads xmin/],
    ['SELECT enum_range(null::mood) FROM notes', /calls enum_range\(\)/],
    ["SELECT 'notes'::regclass::oid FROM notes", /looks a regclass up/],
  ])('%s', async (text, reason, values = []) => {
    await sql.rows(text, values);
    const runs = sql.runs;

    await sql.rows(text, values);
    await untilKept();

    expect(sql.runs).toBe(runs + 1);
    expect(warnings).toEqual([expect.stringMatching(reason)]);
  });

  it('runs a write once for each caller, however many come at once', async () => {
    const insert = 'WITH next AS (SELECT 1) INSERT INTO notes SELECT $1 + nextval($2), $3';

    await Promise.all(Array.from({ length: 5 }, () => sql.rows(insert, [100, 'tickets', 'written'])));

    expect(await database().query("SELECT FROM notes WHERE body = 'written'")).toHaveLength(5);
  });

  it('names the tables that have no trigger, and caches once they have one', async () => {
    await commit('CREATE TABLE drafts (id int PRIMARY KEY)');
    const production = await start([AnySql], { install: false });
    const read = () => production.get(AnySql).rows('SELECT * FROM drafts');

    for (let calls = 0; calls < 3; calls++) await read();
    expect(production.get(AnySql).runs).toBe(3);
    expect(warnings).toEqual([
      expect.stringMatching(/"AnySql.rows" runs uncached.*preheatMigration\(\['public.drafts'\]\)/),
    ]);

    await sql.rows('SELECT * FROM drafts');
    await commit('SELECT');
    for (let calls = 0; calls < 3; calls++) await read();
    expect(production.get(AnySql).runs).toBe(4);
    await production.close();
  });
});

it('asks Postgres again after DDL', async () => {
  await commit('CREATE VIEW headline AS SELECT title AS text FROM articles WHERE id = 1');
  expect(await sql.rows('SELECT * FROM headline')).toEqual([{ text: 'Tea' }]);

  await commit('CREATE OR REPLACE VIEW headline AS SELECT body AS text FROM notes WHERE id = 1');
  expect(await sql.rows('SELECT * FROM headline')).toEqual([{ text: 'one' }]);

  await commit("UPDATE notes SET body = 'uno' WHERE id = 1");
  expect(await sql.rows('SELECT * FROM headline')).toEqual([{ text: 'uno' }]);
});

it('follows the tables that a row-level security policy reads', async () => {
  const role = `reader_${Date.now()}`;
  await commit(`CREATE ROLE ${role} LOGIN; GRANT ALL ON SCHEMA preheat TO ${role};
    GRANT ALL ON ALL TABLES IN SCHEMA public, preheat TO ${role};
    ALTER TABLE comments ENABLE ROW LEVEL SECURITY;
    CREATE POLICY of_published ON comments USING (EXISTS (SELECT FROM articles WHERE id = article_id AND published))`);
  const pool = newPool({ options: `-c role=${role}` });
  const reader = await start([AnySql], { pool, install: false });
  const read = () => reader.get(AnySql).rows('SELECT id FROM comments WHERE id = $1', [11]);
  expect([await read(), await read(), reader.get(AnySql).runs]).toEqual([[{ id: '11' }], [{ id: '11' }], 1]);

  await commit('UPDATE articles SET published = false WHERE id = 3');
  expect(await read()).toEqual([]);

  await commit(`ALTER POLICY of_published ON comments USING (id::text = current_setting('app.id', true))`);
  await read();
  await untilKept();
  expect(warnings).toEqual([expect.stringMatching(/reads a setting of its connection/)]);
  await reader.close();
});

it('works behind a transaction pooler, with a pool of one', async () => {
  const bouncer = await startPgBouncer(database().url, { poolSize: 3 });
  closeLater(() => bouncer.stop());
  const pooled = await start([AnySql], { pool: newPool({ connectionString: bouncer.url, max: 1 }) });
  const text = 'SELECT name FROM articles a JOIN authors u ON u.id = author_id WHERE slug = $1';

  await pooled.get(AnySql).rows(text, ['cocoa']);

  expect(await pooled.dependencies('AnySql.rows', [text, ['cocoa']])).toEqual([
    'articles.slug: cocoa',
    'authors.id: 2',
  ]);
  await pooled.close();
});

it('boots on a database where nothing is installed, and says what to install', async () => {
  const bare = await createDatabase();
  closeLater(() => bare.drop());
  await bare.query(BLOG_TABLES);
  const early = await start([AnySql], { pool: newPool({ connectionString: bare.url }), install: false });

  for (let calls = 0; calls < 2; calls++) await early.get(AnySql).rows('SELECT * FROM authors');

  expect(early.get(AnySql).runs).toBe(2);
  expect(warnings).toEqual([expect.stringContaining("preheatMigration(['public.authors'])")]);
  await early.close();
});
