import { expect, it } from '@jest/globals';
import {
  createDatabase,
  eventually,
  Program,
  PROJECT_ROOT,
  startPostgres,
  startRedis,
} from '../support/index.js';

it('gives each test a catalog of its own', async () => {
  const [one, other] = await Promise.all([
    createDatabase({ catalog: true }),
    createDatabase({ catalog: true }),
  ]);

  await one.query(`INSERT INTO shops (name) VALUES ('Kiln')`);

  expect(await one.query('SELECT name FROM shops')).toEqual([{ name: 'Kiln' }]);
  expect(await other.query('SELECT name FROM shops')).toEqual([]);
  await Promise.all([one.drop(), other.drop()]);
});

it('brings a crashed Postgres back with its data', async () => {
  const postgres = await startPostgres();
  const database = await postgres.createDatabase();
  await database.query('CREATE TABLE kept AS SELECT 1 AS n');

  await postgres.kill();
  await expect(database.query('TABLE kept')).rejects.toThrow(/ECONN|terminated/);
  await postgres.restart();

  expect(await database.query('TABLE kept')).toEqual([{ n: 1 }]);
  await postgres.stop();
});

it('restarts Redis from its last saved copy', async () => {
  const redis = await startRedis();
  await redis.command('SET', 'price', 10);
  await redis.command('SAVE');
  await redis.command('SET', 'price', 12);

  await redis.restart();

  expect(await redis.command('GET', 'price')).toBe('10');
  await redis.stop();
});

it('leaves no server behind when the run is killed', async () => {
  const script = `
    const { startRedis } = await import('./test/support/redis.ts');
    console.log('pid', (await startRedis()).pid + '.');
    setInterval(() => {}, 1000);`;
  const args = ['--import=@swc-node/register/esm-register', '--input-type=module', '--eval', script];
  const run = new Program(process.execPath, args, { cwd: PROJECT_ROOT });
  await eventually(() => expect(run.logs).toMatch(/pid \d+\./));
  const redisPid = Number(/pid (\d+)/.exec(run.logs)?.[1]);

  await run.stop('SIGKILL');

  await eventually(() => expect(() => process.kill(redisPid, 0)).toThrow('ESRCH'));
});
