// A blog on TypeORM, behind the cache that CONTENDER names. Each POST runs one measurement in this process.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import type pg from 'pg';
import { zipfIds } from '../../harness/keys.js';
import { timeCalls } from '../../harness/time-calls.js';
import { SIZE } from './blog.js';
import { CONTENDERS, type Contender } from './contenders.js';
import { statementsOn } from './statements.js';
import { readEverything, runTraffic } from './traffic.js';

const contender = (await CONTENDERS[process.env.CONTENDER ?? '']?.()) as Contender;
const { blog, queries } = contender;
if (process.env.CONTENDER !== 'no-cache') await readEverything(blog);

/** Few, since each turn begins with an untimed read of them all. */
const slugs = zipfIds(200, SIZE.articles).map((id) => `article-${id}`);
const users = zipfIds(20_000, SIZE.users);

const measurements: Record<string, (seconds: number) => Promise<unknown>> = {
  ...statementsOn(Reflect.get(queries.dataSource.driver, 'master') as pg.Pool),
  '/traffic': (seconds) => runTraffic(contender, seconds),
  '/article': (seconds) => timeCalls((slug) => blog.article(slug), { ids: slugs, seconds }),
  '/user': (seconds) => timeCalls((id) => blog.user(Number(id)), { ids: users, seconds }),
  '/uncached': (seconds) => timeCalls((id) => queries.user(Number(id)), { ids: ['1', '2'], seconds }),
};

createServer((request, response) => {
  const measure = measurements[request.url ?? ''];
  if (!measure) return void response.end();
  void json(request)
    .then((seconds) => measure(seconds as number))
    .then((result) => response.end(JSON.stringify(result)));
}).listen(Number(process.env.PORT), '127.0.0.1');
