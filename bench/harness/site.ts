import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_ENVIRONMENT, NODE_FLAGS } from '../../apps/catalog/src/server/node-settings.js';
import { findProgram } from '../../scripts/programs.js';
import {
  ADMIN_TOKEN,
  eventually,
  freePort,
  PROJECT_ROOT,
  type RedisServer,
  startPgBouncer,
  unprivilegedFolder,
} from '../../test/support/index.js';
import type { Catalog } from './catalogs.js';
import type { Contender } from './contenders.js';
import { Instance } from './instance.js';
import { DEFAULT_SETUP, POOL_SIZE, type Setup } from './setup.js';

const TYPESCRIPT = '--import=@swc-node/register/esm-register';
/** The service does these for itself. The others get them too, so that no ratio is owed to a quirk of V8. */
const V8_TUNING = [NODE_FLAGS.threads, '--import=./dist/apps/catalog/src/server/one-core.js'];
const AS_NPM_START = [...Object.values(NODE_FLAGS), 'dist/apps/catalog/src/main.js', 'serve'];
const ON_DEMAND = { WARMUP_BLOCKING: '0', WARMUP_BACKGROUND: '0', REFRESH_CRON: 'off', REFRESH_TIERS: 'off' };

/** One contender's own database and Redis, and the instances that it runs on them. */
export class Site {
  private readonly instances: Instance[] = [];
  private pooler: Awaited<ReturnType<typeof startPgBouncer>> | undefined;

  constructor(
    readonly contender: Contender,
    readonly database: Catalog,
    readonly redis: RedisServer,
    /** For our own processes only. */
    private readonly nodeFlags: string[],
  ) {}

  start(setup: Partial<Setup> = {}): Promise<Instance> {
    if (setup.app) return this.startNode([...this.nodeFlags, ...V8_TUNING, TYPESCRIPT, setup.app], setup);
    switch (this.contender) {
      case 'preheat':
        return this.startService(setup);
      case 'nginx':
        return this.startNginx();
      case 'bare':
        return this.startNode([...V8_TUNING, TYPESCRIPT, 'bench/servers/bare.ts'], setup);
      default:
        return this.startNode([...V8_TUNING, TYPESCRIPT, 'bench/peers/main.ts'], setup);
    }
  }

  /** A process that answers `POST /calls/NAME`. A peer's app does so itself. */
  startLibrary(setup: Partial<Setup> = {}): Promise<Instance> {
    if (this.contender !== 'preheat') return this.start(setup);
    return this.startNode([...this.nodeFlags, TYPESCRIPT, 'bench/servers/library.ts'], setup);
  }

  /** Waits until start-up work, such as the background warm-up and the key scan, has died down. */
  async settle(): Promise<void> {
    const isQuiet = async () => {
      const counted = await this.database.startCounting();
      await sleep(1_000);
      const { productRows, statements, polls } = await counted();
      return productRows < 200 && statements - polls < 8 * this.instances.length;
    };
    if (this.contender === 'preheat') await eventually(isQuiet, { timeoutMs: 60_000 });
  }

  async stopInstances(): Promise<void> {
    await Promise.all(this.instances.splice(0).map((instance) => instance.stop()));
  }

  async close(): Promise<void> {
    await this.stopInstances();
    await this.pooler?.stop();
    await Promise.all([this.redis.kill(), this.database.drop()]);
  }

  private startService(setup: Partial<Setup>): Promise<Instance> {
    return this.startNode([...this.nodeFlags, ...AS_NPM_START], setup);
  }

  private async startNode(args: string[], given: Partial<Setup>): Promise<Instance> {
    const setup = { ...DEFAULT_SETUP, ...given };
    const port = await freePort();
    return this.adopt(
      new Instance(port, process.execPath, args, {
        NODE_ENV: 'production',
        ...NODE_ENVIRONMENT,
        PORT: String(port),
        DATABASE_URL: setup.hasPooler
          ? (this.pooler ??= await startPgBouncer(this.database.url)).url
          : this.database.url,
        DATABASE_POOL_SIZE: String(POOL_SIZE),
        REDIS_URL: this.redis.url,
        ADMIN_TOKEN,
        DRAIN_TIME: '0s',
        CACHE_MEMORY: `${setup.memoryMb}mb`,
        PRODUCT_TTL: `${setup.ttlSeconds}s`,
        ...(setup.onDemand && ON_DEMAND),
        PEER: this.contender,
        SETUP: JSON.stringify(setup),
        ...setup.env,
      }),
    );
  }

  /** The shipped edge configuration on one worker, keeping its files and its connections open. */
  private async startNginx(): Promise<Instance> {
    const origin = await this.startService({ onDemand: true, env: { EDGE_TTL: '1h' } });
    const [port, folder] = [await freePort(), unprivilegedFolder()];
    const config = readFileSync(join(PROJECT_ROOT, 'deploy/nginx.conf'), 'utf8')
      .replace('worker_processes auto;', 'worker_processes 1; worker_rlimit_nofile 19000; daemon off;')
      .replace('http {', 'http { open_file_cache max=15000 inactive=1h; keepalive_requests 100000000;')
      .replace('127.0.0.1:3000', new URL(origin.url).host)
      .replace('listen 8080', `listen 127.0.0.1:${port}`);
    writeFileSync(join(folder, 'nginx.conf'), config);
    return this.adopt(new Instance(port, findProgram('nginx'), ['-p', folder, '-c', 'nginx.conf']));
  }

  private adopt(instance: Instance): Promise<Instance> {
    this.instances.push(instance);
    return instance.ready();
  }
}
