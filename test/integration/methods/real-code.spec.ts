import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { CachedMethod } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { AnySql, type App, methodApps } from './app.js';

const { start, commit, warnings, database } = methodApps(`
  CREATE TABLE pages (id int PRIMARY KEY, title text, ends_at bigint);
  INSERT INTO pages VALUES (1, 'Tea', 9e15), (2, 'Cocoa', 9e15);
  CREATE TABLE visits (kind text);
  CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  CREATE TABLE people (id int PRIMARY KEY, email text COLLATE any_case UNIQUE);
  CREATE TABLE invitations (email text PRIMARY KEY);
  INSERT INTO people VALUES (1, 'ann@example.com');
  CREATE TABLE events (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
  CREATE TABLE early_events PARTITION OF events FOR VALUES FROM (0) TO (100);
  INSERT INTO events VALUES (1, 'first');
  CREATE TABLE animals (id int PRIMARY KEY, name text);
  CREATE TABLE cats () INHERITS (animals);
  INSERT INTO cats VALUES (1, 'Tom')`);

@Injectable()
class Pages {
  constructor(private readonly pool: pg.Pool) {}

  private async titleOf(id: number) {
    return (await this.pool.query('SELECT title FROM pages WHERE id = $1', [id])).rows[0].title as string;
  }

  private visit(kind: string) {
    return this.pool.query('INSERT INTO visits VALUES ($1)', [kind]);
  }

  @CachedMethod()
  async countsLast(id: number) {
    const title = await this.titleOf(id);
    void this.visit('last');
    return title;
  }

  @CachedMethod()
  async countsFirst(id: number) {
    void this.visit('first');
    return this.titleOf(id);
  }

  @CachedMethod()
  async inner() {
    await this.visit('inner');
  }

  @CachedMethod()
  async outer() {
    await this.inner();
    await this.pool.query("SELECT current_setting('app.tenant', true)");
  }

  @CachedMethod()
  async running(perSecond: number, time?: number) {
    const now = time ?? Math.floor((Date.now() * perSecond) / 1_000);
    return (await this.pool.query('SELECT title FROM pages WHERE ends_at > $1', [now])).rows;
  }

  @CachedMethod()
  async comparesText(time = new Date().toISOString()) {
    return (await this.pool.query("SELECT FROM pages WHERE to_jsonb(pages) ->> 'ends' > $1", [time])).rows;
  }

  @CachedMethod()
  async passesOn(time = new Date().toISOString().slice(0, 10)) {
    return this.comparesText(time);
  }

  @CachedMethod()
  async echo(_key: string, argument?: unknown) {
    await this.titleOf(1);
    return argument ?? this.result;
  }
  result: unknown;
}

let app: App;
let pages: Pages;
let sql: AnySql;
beforeAll(async () => {
  app = await start([Pages, AnySql]);
  [pages, sql] = [app.get(Pages), app.get(AnySql)];
  await sql.rows('SELECT FROM pages, people, invitations, events, animals');
});
beforeEach(() => void warnings.splice(0));

const visits = async (kind: string) =>
  (await database().query('SELECT FROM visits WHERE kind = $1', [kind])).length;

describe('a write', () => {
  it('that the method does not wait for is made for each call', async () => {
    for (let calls = 1; calls <= 3; calls++) {
      await pages.countsLast(1);
      await eventually(async () => (await visits('last')) === calls);
    }

    expect(warnings).toEqual([expect.stringMatching(/writes to the database/)]);
  });

  it('that the method does not wait for is made once while a transaction is open', async () => {
    const client = await app.pool.connect();
    await client.query('BEGIN');

    const title = await pages
      .countsFirst(1)
      .finally(() => client.query('COMMIT').then(() => client.release()));

    expect(title).toBe('Tea');
    await eventually(async () => (await visits('first')) === 1);
  });

  it('in a nested method is made once', async () => {
    await pages.outer();

    expect(await visits('inner')).toBe(1);
  });
});

it('sees the clock in a number, unless that is an argument', async () => {
  const now = Date.now();

  for (let calls = 0; calls < 2; calls++)
    await Promise.all([pages.running(1), pages.running(1_000), pages.running(1_000, now)]);

  expect(app.counts('Pages.running').memory).toBe(1);
  expect(warnings).toEqual([expect.stringMatching(/a time that is not among its arguments/)]);
});

it.each(['comparesText', 'passesOn'] as const)(
  'sees the clock in %s(), unless the time is an argument',
  async (method) => {
    for (let calls = 0; calls < 3; calls++) await pages[method]();
    expect(app.dependencies(`Pages.${method}`, [])).toBeUndefined();

    await pages[method]('2020-01-01');

    expect(app.dependencies(`Pages.${method}`, ['2020-01-01'])).toEqual(['pages']);
    expect(warnings).toEqual([expect.stringMatching(/a time that is not among its arguments/)]);
  },
);

it('follows a join whose collation ignores case', async () => {
  const read = () =>
    sql.rows('SELECT i.email FROM people p JOIN invitations i ON i.email = p.email WHERE id = 1');
  expect(await read()).toEqual([]);

  await commit("INSERT INTO invitations VALUES ('ANN@example.com')");

  expect(await read()).toEqual([{ email: 'ANN@example.com' }]);
});

it.each([
  ['events', 'early_events'],
  ['early_events', 'events'],
  ['animals', 'cats'],
  ['cats', 'animals'],
])('reads from %s its own write to %s', async (read, written) => {
  for (let round = 0; round < 5; round++) {
    const name = `${written} ${round}`;
    await app.pool.query(`UPDATE ${written} SET name = $1`, [name]);

    expect(await sql.rows(`SELECT name FROM ${read} WHERE id = 1`)).toEqual([{ name }]);
  }
});

it('loses no field that has a symbol for its name', async () => {
  await expect(pages.echo('symbol', { age: { [Symbol.for('gt')]: 5 } })).rejects.toThrow(
    /cannot be part of a cache key/,
  );
});

it.each([
  new (class Page extends Array {})(),
  new (class ZonedDate extends Date {})(0),
  new (class Collection extends Map {})(),
])('keeps the class of a built-in subclass, as an argument and in a result (%#)', async (value) => {
  const { constructor: type } = value;
  pages.result = value;

  expect(await pages.echo(type.name)).toBeInstanceOf(type);
  expect(await pages.echo(type.name, value)).toBeInstanceOf(type);
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining(`${type.name} extends`)));
});

it("loses no field of an array's own", async () => {
  pages.result = { rows: Object.assign([1], { total: 7 }) };

  expect(await pages.echo('array')).toHaveProperty('rows.total', 7);
});
