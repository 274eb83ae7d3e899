// Run one test file: `npm run jest -- NAME` (after `npm run build`, if it starts the service).
// Outside Jest: `npm run ts -- FILE`.
export { launchBrowser } from './browser.js';
export { createDatabase, TestDatabase } from './database.js';
export { eventually } from './eventually.js';
export { PROJECT_ROOT, temporaryFolder } from './folders.js';
export { installPackage, npmInstall, pack, run } from './package.js';
export { PATIENT_ENV, patiently } from './patience.js';
export { PgBouncer, startPgBouncer } from './pgbouncer.js';
export { freePort, withPort } from './ports.js';
export { PostgresServer, runPostgresTool, startPostgres, unprivilegedFolder } from './postgres.js';
export { Program } from './program.js';
export { startProxy, TcpProxy } from './proxy.js';
export { type RedisGroup, startRedisCluster, startRedisSentinel } from './redis-groups.js';
export { RedisServer, startRedis } from './redis.js';
export { ADMIN_TOKEN, runCommand, Service, spawnService, startService } from './service.js';
