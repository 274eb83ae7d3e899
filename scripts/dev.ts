// Serves the sample catalog on a private Postgres and Redis, which end with it.
import { randomBytes } from 'node:crypto';
import { loadConfig } from '../apps/catalog/src/config.js';
import { seedSample } from '../apps/catalog/src/sample/seed-sample.js';
import { serve } from '../apps/catalog/src/server/serve.js';
import { startPostgres, startRedis } from '../test/support/index.js';

const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
const settings = {
  DATABASE_URL: postgres.url,
  REDIS_URL: redis.url,
  ADMIN_TOKEN: process.env.ADMIN_TOKEN || randomBytes(24).toString('hex'),
};

console.log('For psql, redis-cli, a second instance or another command:\n');
for (const [name, value] of Object.entries(settings)) console.log(`  export ${name}=${value}`);
console.log();

await serve(loadConfig({ ...process.env, ...settings, WORKERS: '1' }), {
  prepare: ({ dataSource }) => seedSample(dataSource),
});
