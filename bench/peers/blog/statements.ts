import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { idsFrom } from '../../harness/keys.js';
import { timeCalls, type Timing } from '../../harness/time-calls.js';
import { SIZE } from './blog.js';

const BY_ID = 'SELECT * FROM users WHERE id = $1';
/** The second parameter makes each statement new, and changes no row. */
const ALWAYS_NEW = 'SELECT * FROM users WHERE id = $1 AND revision < $2';
const MISSES_IN_A_ROW = 500;
const WRITERS = 4;
/** The writers have the last few to themselves. */
const ids = idsFrom(1, SIZE.users - WRITERS);
let serial = 1_000_000;

/** Measurements of single statements through plain `pg`. */
export function statementsOn(pool: pg.Pool): Record<string, (seconds: number) => Promise<Timing>> {
  const time = (call: (id: string) => unknown) => (seconds: number) => timeCalls(call, { ids, seconds });
  const read = (id: string) => pool.query(BY_ID, [id]);
  const inParallel = (seconds: number) =>
    timeCalls(() => Promise.all(ids.slice(0, 4).map(read)), { ids: ['1'], seconds });
  return {
    '/pg': time(read),
    '/pg-literal': time((id) =>
      pool.query(`SELECT * FROM users WHERE id = ${id} AND revision < ${serial++}`),
    ),
    '/pg-never': time((id) => pool.query(`${ALWAYS_NEW} AND true`, [id, serial++])),
    '/pg-write': time(async (id) => {
      await pool.query('UPDATE users SET revision = revision + 1 WHERE id = $1', [id]);
      await read(id);
    }),
    '/pg-miss': (seconds) => timeMisses(pool, seconds),
    '/pg-quiet': inParallel,
    '/pg-writers': (seconds) => besideWriters(pool, () => inParallel(seconds)),
  };
}

/** Untimed hits come between the runs of misses, so that the cache goes on keeping each result. */
async function timeMisses(pool: pg.Pool, seconds: number): Promise<Timing> {
  let [took, calls] = [0, 0];
  while (took < seconds * 1_000) {
    for (let hits = 0; hits < MISSES_IN_A_ROW / 4; hits++) await pool.query(ALWAYS_NEW, ['1', 1]);
    const start = performance.now();
    for (const end = calls + MISSES_IN_A_ROW; calls < end; calls++)
      await pool.query(ALWAYS_NEW, [ids[calls % ids.length], serial++]);
    await nextTurn();
    took += performance.now() - start;
  }
  return { nanoseconds: (took * 1e6) / calls };
}

/** Each holds a transaction of 10 ms on a row of its own, in this process and on the same pool. */
async function besideWriters<T>(pool: pg.Pool, work: () => Promise<T>): Promise<T> {
  let isDone = false;
  const writers = Array.from({ length: WRITERS }, async (_, at) => {
    const client = await pool.connect();
    while (!isDone) {
      await client.query(`BEGIN; UPDATE users SET revision = revision + 1 WHERE id = ${SIZE.users - at}`);
      await sleep(10);
      await client.query('COMMIT');
    }
    client.release();
  });
  return work().finally(() => ((isDone = true), Promise.all(writers)));
}
