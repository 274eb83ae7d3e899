import {
  freePort,
  type PostgresServer,
  Program,
  PROJECT_ROOT,
  type Service,
  startPostgres,
  startProxy,
  startRedisSentinel,
  startService,
  TestDatabase,
  withPort,
} from '../../support/index.js';
import { SEED_SQL } from './rows.js';

/** Pruning, and every warm-up and refresh job, come round every second or two. */
const SHORT_PERIODS = {
  FEED_RETENTION: '2s',
  PRODUCT_TTL: '4s',
  WARMUP_BLOCKING: '200',
  WARMUP_BACKGROUND: '800',
  HOT_WINDOW: '5s',
  HOT_THRESHOLD: '5',
  REFRESH_CRON: '*/2 * * * * *',
  REFRESH_TOP: '200',
  REFRESH_TIERS: 'S:20:500ms,A:100:1s,B:500:3s',
  CACHE_MEMORY: '16mb',
};

/** An application on the catalog's tables: two instances with cached methods, and two with `queries: true`. */
class MethodService extends Program {
  readonly urls: string[];

  constructor(ports: number[], env: Record<string, string>) {
    const args = ['--import=@swc-node/register/esm-register', 'test/faults/history/method-service.ts'];
    const roles = { METHOD_PORTS: ports.slice(0, 2).join(), EXACT_PORTS: ports.slice(2).join() };
    super(process.execPath, args, { cwd: PROJECT_ROOT, env: { ...env, ...roles } });
    this.urls = ports.map((port) => `http://127.0.0.1:${port}`);
  }

  /** Whether each can load a product that nobody has asked for yet. */
  override async answers(): Promise<boolean> {
    const responses = await Promise.all(this.urls.map((url) => fetch(`${url}/products/${Date.now()}`)));
    return responses.every(({ status }) => status === 404);
  }
}

/** Three instances of the service, and the application, over a Sentinel group and a Postgres. Their loads and their feeds each cross a proxy. */
export async function setStage(env: Record<string, string> = {}) {
  const startingRedis = startRedisSentinel();
  const postgres = await startPostgres();
  const database = await postgres.createDatabase({ catalog: true });
  await database.query(SEED_SQL);
  const [loads, feeds, redis] = await Promise.all([
    startProxy(database.url),
    startProxy(database.url),
    startingRedis,
  ]);
  const addresses = { DATABASE_URL: loads.url, FEED_DATABASE_URL: feeds.url, REDIS_URL: redis.url };
  const start = () => startService({ env: { ...SHORT_PERIODS, ...addresses, ...env } });
  const ports = [await freePort(), await freePort(), await freePort(), await freePort()];
  const methods = new MethodService(ports, { ...addresses, ...env });
  const instances: Service[] = await Promise.all([start(), start(), start()]);
  await methods.ready();

  return {
    postgres,
    /** The catalog, past the proxies. */
    database,
    loads,
    feeds,
    redis,
    instances,
    methods,
    /** Sends everybody to another server. */
    moveTo(server: PostgresServer): void {
      this.postgres = server;
      this.database = new TestDatabase(withPort(database.url, server.port));
      for (const proxy of [loads, feeds]) proxy.retarget(server.port);
    },
    async strike(): Promise<void> {
      await Promise.all([...[...instances, methods].map((instance) => instance.kill()), redis.stop()]);
      await Promise.all([loads.stop(), feeds.stop(), this.postgres.stop()]);
    },
  };
}

export type Stage = Awaited<ReturnType<typeof setStage>>;
