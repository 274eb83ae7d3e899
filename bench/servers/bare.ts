// The limit of node:http: one Map lookup, and the bytes and headers that the service sends.
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import pg from 'pg';
import { PRODUCT_SQL } from '../../apps/catalog/src/products/product.sql.js';
import type { Setup } from '../harness/setup.js';

interface Ready {
  headers: string[];
  bytes: Buffer;
}

const { SETUP = '', DATABASE_URL, PORT } = process.env;
const isGzip = (JSON.parse(SETUP) as Setup).needs === 'gzip';
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const answers = new Map<string, Ready>([['/health/ready', ready('{}')]]);

createServer(({ url = '' }, response) => {
  const answer = answers.get(url);
  if (answer) response.writeHead(200, answer.headers).end(answer.bytes);
  else void load(url).then(({ headers, bytes }) => response.writeHead(200, headers).end(bytes));
}).listen(Number(PORT), '127.0.0.1');

async function load(url: string): Promise<Ready> {
  const { rows } = await pool.query<{ json: string }>(PRODUCT_SQL, [[url.split('/').at(-1)]]);
  const answer = ready(rows[0]?.json ?? '');
  answers.set(url, answer);
  return answer;
}

function ready(json: string): Ready {
  const bytes = isGzip ? gzipSync(json) : Buffer.from(json);
  const headers = {
    ETag: `"${createHash('md5').update(bytes).digest('base64url')}"`,
    'Cache-Status': 'preheat; hit; detail=memory',
    'Cache-Control': 'no-cache',
    Vary: 'Accept-Encoding',
    ...(isGzip && { 'Content-Encoding': 'gzip' }),
    'Content-Type': 'application/json; charset=utf-8',
    'Content-Length': String(bytes.length),
  };
  return { headers: Object.entries(headers).flat(), bytes };
}
