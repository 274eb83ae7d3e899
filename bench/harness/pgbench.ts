import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPostgresTool, type TestDatabase, unprivilegedFolder } from '../../test/support/index.js';

interface Writes {
  table: string;
  /** Ids are drawn evenly from 1 to this. */
  rows: number;
  seconds: number;
  /** Default: as many as it can. */
  perSecond?: number;
  /** `extended` parses and plans each statement, as pg and TypeORM do. Default `prepared`. */
  protocol?: 'prepared' | 'extended';
}

/** Changes the stock of one row in each transaction, on four connections. Returns the transactions a second. */
export async function updateRows(database: TestDatabase, writes: Writes) {
  const { table, rows, seconds, perSecond, protocol = 'prepared' } = writes;
  const script = join(unprivilegedFolder(), 'update.sql');
  writeFileSync(script, `\\set id random(1, ${rows})\nUPDATE ${table} SET stock = stock + 1 WHERE id = :id;`);
  const flags = [
    '--no-vacuum',
    '--client=4',
    `--protocol=${protocol}`,
    `--time=${seconds}`,
    `--file=${script}`,
  ];
  const pace = perSecond ? [`--rate=${perSecond}`] : [];
  const report = await runPostgresTool('pgbench', [...flags, ...pace, database.url]);
  return Number(/tps = ([\d.]+)/.exec(report)?.[1]);
}
