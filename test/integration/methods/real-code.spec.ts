import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { CachedMethod } from 'nestjs-preheat';
import { eventually } from '../../support/index.js';
import { AnySql, type App, methodApps, untilKept } from './app.js';

const { start, commit, warnings, database } = methodApps(`
  CREATE TABLE pages (id int PRIMARY KEY, title text);
  INSERT INTO pages VALUES (1, 'Tea'), (2, 'Cocoa');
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

  @CachedMethod({ ttl: '10m' })
  async countsLast(id: number) {
    const title = await this.titleOf(id);
    void this.visit('last');
    return title;
  }

  @CachedMethod({ ttl: '10m' })
  async countsFirst(id: number) {
    void this.visit('first');
    return this.titleOf(id);
  }

  @CachedMethod({ ttl: '10m' })
  async inner() {
    await this.visit('inner');
  }

  @CachedMethod({ ttl: '10m' })
  async outer() {
    await this.inner();
    await this.pool.query("SELECT current_setting('app.tenant', true)");
  }

  @CachedMethod({ ttl: '10m' })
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
beforeEach(() => untilKept().then(() => void warnings.splice(0)));

const visits = async (kind: string) =>
  (await database().query('SELECT FROM visits WHERE kind = $1', [kind])).length;

describe('a write', () => {
  it('that the method does not wait for is made for each call', async () => {
    for (let calls = 1; calls <= 3; calls++) {
      await pages.countsLast(1);
      await eventually(async () => (await visits('last')) === calls);
    }

    expect(warnings).toEqual([
      expect.stringMatching(/returned before one of its statements had been answered/),
    ]);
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

it.each([
  new (class Page extends Array {})(),
  new (class ZonedDate extends Date {})(0),
  new (class Collection extends Map {})(),
])('keeps the class of a built-in subclass, as an argument and in a result (%#)', async (value) => {
  const { constructor: type } = value;
  pages.result = value;

  expect(await pages.echo(type.name)).toBeInstanceOf(type);
  expect(await pages.echo(type.name, value)).toBeInstanceOf(type);
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining(`${type.name}, which extends`)));
});

it("loses no field of an array's own", async () => {
  pages.result = { rows: Object.assign([1], { total: 7 }) };

  expect(await pages.echo('array')).toHaveProperty('rows.total', 7);
});
