import { setTimeout as sleep } from 'node:timers/promises';
import type { Scenario } from '../harness/lab.js';
import type { Row } from '../harness/report.js';
import { WideSchema } from '../harness/wide-schema.js';

const SECONDS = 4;
const LOADS = 'SELECT price FROM t';
const WRITE = 'UPDATE t0 SET price = price + 1 WHERE id = 2';

const row = (measure: string, preheat: number, atMost?: number): Row => ({
  measure,
  values: { preheat },
  targets: atMost === undefined ? [] : [{ atMost }],
});

/** Calls `work` with this pause in between, for the length of a measurement. Gives the slowest call's milliseconds. */
async function repeat(pause: number, work: () => Promise<unknown>): Promise<number> {
  let slowest = 0;
  for (const end = performance.now() + SECONDS * 1_000; performance.now() < end; await sleep(pause)) {
    const start = performance.now();
    await work();
    slowest = Math.max(slowest, performance.now() - start);
  }
  return slowest;
}

/** The share of a Postgres core that polls take, in percent, beside reads and about 100 writes a second. */
async function pollShare(schema: WideSchema, read: () => Promise<unknown>): Promise<number> {
  await schema.count(LOADS);
  await repeat(1, read);
  const [before, start] = [await schema.feedMicroseconds(), performance.now()];
  await Promise.all([repeat(5, read), repeat(10, () => schema.database.query(WRITE))]);
  return ((await schema.feedMicroseconds()) - before) / 10 / (performance.now() - start);
}

async function amongTables(schema: WideSchema): Promise<Row[]> {
  const { database, tables } = schema;
  const read = await schema.start();
  const share = await pollShare(schema, read);

  const loads = await schema.count(LOADS);
  await database.query(`CREATE FUNCTION unrelated() RETURNS int LANGUAGE sql AS 'SELECT 1'`);
  await repeat(5, read);
  const reloads = (await schema.count(LOADS)) - loads;

  const besides = async (sql: string) =>
    (await Promise.all([repeat(1, read), repeat(1_000, () => database.query(sql))]))[0];
  return [
    row(`polls beside ${tables.length} tables, of which 50 are read, % of a core`, share, 2),
    row('loads after an unrelated function is created', reloads, 0),
    row('slowest hit with no DDL, ms', await besides('SELECT')),
    row(
      'slowest hit with a temp view each second, ms',
      await besides('CREATE OR REPLACE TEMP VIEW mine AS SELECT 1'),
    ),
    row(
      "slowest hit with another table's TRUNCATE each second, ms",
      await besides(`TRUNCATE ${tables.at(-1)}`),
    ),
  ];
}

export const largeSchemas: Scenario = {
  about: 'Installing, polling and DDL among thousands of tables',
  async run(lab) {
    if (process.platform !== 'linux') return [];
    const { server } = await lab.catalogs();
    const rows: Row[] = [];
    for (const count of lab.sizes(300, 600, 3_000)) {
      const schema = await WideSchema.create(server, count);
      rows.push(row(`installing on ${count} tables, s`, await schema.install(), count / 300));
      if (count === lab.size(3_000)) rows.push(...(await amongTables(schema)));
      await schema.close();
    }
    const schema = await WideSchema.create(server, 1, lab.size(1_000));
    await schema.install();
    rows.push(
      row(
        `polls beside ${lab.size(1_000)} partitions, % of a core`,
        await pollShare(schema, await schema.start()),
        2,
      ),
    );
    await schema.close();
    return rows;
  },
};

export const exactPolls: Scenario = {
  about: "Microseconds of Postgres's CPU for a poll, while one client makes exact reads",
  async run(lab) {
    if (process.platform !== 'linux') return [];
    const rows: Row[] = [];
    for (const count of lab.sizes(20, 1_000)) {
      const schema = await WideSchema.create((await lab.catalogs()).server, count);
      await schema.install();
      await schema.start({ queries: true });
      const read = async () => {
        for (let turn = 0; turn < 100; turn++) await schema.pool.query('SELECT price FROM t0 WHERE id = 1');
      };
      await schema.count(LOADS);
      await repeat(0, read);
      const tally = () => Promise.all([schema.feedMicroseconds(), schema.count('SELECT preheat.poll')]);
      const before = await tally();
      await Promise.all([repeat(0, read), repeat(10, () => schema.database.query(WRITE))]);
      const after = await tally();
      rows.push(
        row(`${count} tables, 100 writes a second`, (after[0] - before[0]) / (after[1] - before[1]), 90),
      );
      await schema.close();
    }
    return rows;
  },
};
