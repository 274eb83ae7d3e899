import { expect, it } from '@jest/globals';
import { describeTable } from '../../../libs/preheat/src/freshness/table-columns.js';
import { createDatabase } from '../../support/index.js';
import { cleanUpLater, range } from './fleet.js';

it('describes a wide table with a query that is too cheap for Postgres to compile', async () => {
  const database = await createDatabase();
  cleanUpLater(() => database.drop());
  const columns = range(1, 60).map((number) => `c${number} text`);
  await database.query(
    `CREATE DOMAIN code AS uuid; CREATE TABLE wide (id code PRIMARY KEY, ${columns.join()}); ANALYZE`,
  );
  let cost;
  const query = async (sql) => {
    const [explained] = await database.query<any>(`EXPLAIN (FORMAT JSON) ${sql.text}`);
    cost = explained['QUERY PLAN'][0].Plan['Total Cost'];
    return database.query<any>(sql);
  };

  const table = await describeTable(query, { name: 'wide' } as never);

  expect(table?.columns[0]).toMatchObject({ name: 'id', keyType: 'uuid' });
  const [setting] = await database.query<any>('SHOW jit_above_cost');
  expect(cost).toBeLessThan(Number(setting.jit_above_cost));
});
