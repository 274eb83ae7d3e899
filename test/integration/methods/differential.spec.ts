import { afterEach, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { CachedMethod } from 'nestjs-preheat';
import { Dependencies } from '../../../libs/preheat/src/dependencies/dependencies.js';
import { Statements } from '../../../libs/preheat/src/dependencies/statements.js';
import { Dice } from '../../faults/history/dice.js';
import { methodApps } from './app.js';
import { ALL_KEY_TYPES, Generator, type KeyType } from './generated-sql.js';

// For a longer hunt: SEED=123 QUERIES=400 WRITES=100 npm run jest -- differential
const SEED = Number(process.env.SEED ?? 1);
const QUERIES = Number(process.env.QUERIES ?? 40);
const WRITES = Number(process.env.WRITES ?? 15);

const { start, database, commit } = methodApps('CREATE EXTENSION citext');
afterEach(() => void jest.restoreAllMocks());

let schemas = 0;
/** Which of two spellings of a citext a DISTINCT or a LIMIT picks is up to the plan. */
const textOf = (rows: unknown) => JSON.stringify(rows).toLowerCase();

/** After each write, compares every query's cached answer with Postgres's own, until one differs. */
async function compare(seed: number, keyType: KeyType, writes = WRITES) {
  const schema = `s${schemas++}`;
  @Injectable()
  class Queries {
    runs = 0;
    constructor(private readonly pool: pg.Pool) {}

    @CachedMethod({ ttl: '10m', functions: { total: [`${schema}.t1`] } })
    async rows(sql: string, values: unknown[]) {
      this.runs++;
      return (await this.pool.query(sql, values)).rows;
    }
  }
  const generator = new Generator(new Dice(seed), schema, keyType);
  await database().query(generator.tables());
  const app = await start([Queries], { database: { timeout: '30s' } });
  const cached = app.get(Queries);
  const truth = await database().connect();
  const succeeds = (work: Promise<unknown>) => work.then(Boolean, () => false);

  try {
    const queries: ReturnType<Generator['query']>[] = [];
    while (queries.length < QUERIES) {
      const query = generator.query();
      if (await succeeds(truth.query(query.sql, query.values))) queries.push(query);
    }
    for (const { sql, values } of queries) await cached.rows(sql, values);
    const counts = { hits: 0, hitsOnWrittenTables: 0, changes: 0 };
    const answers = new Map<object, string>();

    for (let done = 0; done < writes; done++) {
      let write = generator.write();
      while (!(await succeeds(truth.query(write)))) write = generator.write();
      await commit('SELECT');
      for (const query of queries) {
        const { sql, values } = query;
        const runs = cached.runs;
        const [got, { rows }] = await Promise.all([cached.rows(sql, values), truth.query(sql, values)]);
        if (textOf(got) !== textOf(rows)) return { wrong: { seed, write, ...query, got, rows }, ...counts };
        if (cached.runs === runs) counts.hits++;
        if (cached.runs === runs && sql.includes(/s\d+\.\w+/.exec(write)![0])) counts.hitsOnWrittenTables++;
        if (answers.has(query) && answers.get(query) !== textOf(rows)) counts.changes++;
        answers.set(query, textOf(rows));
      }
    }
    return { wrong: undefined, ...counts };
  } finally {
    await Promise.all([truth.end(), app.close()]);
  }
}

it.each(ALL_KEY_TYPES)(
  'gives what Postgres gives, for generated queries and writes with %s keys',
  async (keyType) => {
    const { wrong, changes, hitsOnWrittenTables } = await compare(
      SEED + 1_000 * ALL_KEY_TYPES.indexOf(keyType),
      keyType,
    );

    expect(wrong).toBeUndefined();
    expect(changes).toBeGreaterThan(5);
    expect(hitsOnWrittenTables).toBeGreaterThan(5);
  },
  300_000,
);

it('is caught when OR is taken for AND, and outer joins for inner ones', async () => {
  const generalize = Reflect.get(Statements.prototype, 'generalize');
  const analyze = Reflect.get(Statements.prototype, 'analyze');
  jest.spyOn(Statements.prototype, 'analyze').mockImplementation(function (this: Statements, sql, session) {
    const misread = sql.sample.text.replaceAll(' OR ', ' AND ').replace(/(LEFT|RIGHT|FULL) JOIN/g, 'JOIN');
    return analyze.call(this, generalize.call(this, misread)!, session);
  });

  expect((await compare(1, 'integer', 200)).wrong).toBeDefined();
});

it('is caught when one of the rows that a query read is left out', async () => {
  const list = Reflect.get(Dependencies.prototype, 'list');
  jest.spyOn(Dependencies.prototype, 'list').mockImplementation(function (this: Dependencies) {
    return list.call(this).map((one) => ({
      ...one,
      values: one.values?.slice(one.values.length > 1 ? 1 : 0),
    }));
  });

  expect((await compare(1, 'integer', 200)).wrong).toBeDefined();
});
