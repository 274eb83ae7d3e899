// The limit of node:http: one Map lookup, and the bytes and headers that the service sends.
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import pg from 'pg';
import type { JsonRow } from '../../apps/catalog/src/database/json-rows.js';
import { PRODUCT_SQL } from '../harness/whole-product.js';
import type { Setup } from '../harness/setup.js';

interface Ready {
  headers: string[];
  bytes: Buffer;
}

const { SETUP = '', DATABASE_URL, PORT } = process.env;
const isGzip = (JSON.parse(SETUP) as Setup).needs === 'gzip';
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const ids = (await pool.query<{ id: string }>('SELECT id FROM products')).rows.map(({ id }) => id);
const { rows } = await pool.query<JsonRow>(PRODUCT_SQL, [ids]);
const answers = new Map(rows.map(({ id, json }) => [`/products/${id}`, ready(json)]));
answers.set('/health/ready', ready('{}'));

createServer(({ url = '' }, response) => {
  const answer = answers.get(url);
  if (answer) response.writeHead(200, answer.headers).end(answer.bytes);
  else response.writeHead(404).end();
}).listen(Number(PORT), '127.0.0.1');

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
