import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { Logger } from 'pino';
import type { Config } from '../config.js';
import { DataFolder } from '../database/embedded/data-folder.js';
import type { Database } from '../database/open-database.js';
import type { Application } from './application.js';
import { banner } from './banner.js';
import { Port } from './port.js';
import { announcePrepared, isLeader, whenGroupIsWarm } from './workers/group.js';

const RETRY_MS = 1_000;
const CLOSE_STORES_MS = 5_000;

export interface ServeOptions {
  /** Runs once on the migrated database, before the warm-up. */
  prepare?: (database: Database) => Promise<void>;
}

/** One process's life: port, database, application, warm-up; then drain, port, application, database. */
export class Service {
  private readonly port = new Port();
  private readonly stopping = new AbortController();
  private database?: Database;
  private application?: Application;

  constructor(
    private readonly config: Config,
    private readonly log: Logger,
  ) {}

  start(options: ServeOptions): Promise<void> {
    return isLeader ? this.lead(options) : this.follow();
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.log.info({ signal }, 'Draining');
    this.stopping.abort();
    this.port.drain();
    if (this.application) {
      this.application.admission.refusal = 'Draining';
      // Load balancers need time to notice. A person who presses Ctrl-C has none in front.
      if (signal === 'SIGTERM') await sleep(ms(this.config.DRAIN_TIME));
    }
    await this.port.close();
    // A frozen server never confirms.
    await Promise.race([this.closeStores(), sleep(CLOSE_STORES_MS)]);
    this.log.info('Stopped');
  }

  private async lead({ prepare }: ServeOptions): Promise<void> {
    const folder = this.config.DATABASE_URL ? undefined : await DataFolder.claim();
    const generatedToken = this.config.ADMIN_TOKEN ? undefined : folder?.adminToken();
    const config = { ...this.config, ADMIN_TOKEN: this.config.ADMIN_TOKEN ?? generatedToken };
    const url = await this.port.open(config);
    this.log.info({ url }, 'Listening');
    if (!config.REDIS_URL) this.log.info('REDIS_URL is not set, so the cache is memory only');

    // The application's code loads while the database starts and migrates.
    const [database] = await Promise.all([this.openDatabase(folder), import('./application.js')]);
    this.port.startingStep = 'Preparing the catalog';
    await prepare?.(database);
    announcePrepared();
    const isWatched = folder !== undefined || process.stdout.isTTY;
    const greeting = isWatched && (await banner(config, database.dataSource, url, generatedToken));

    await this.warmUp(config, database);
    if (config.ADMIN_TOKEN) folder?.advertise({ url, adminToken: config.ADMIN_TOKEN });
    this.log.info({ url }, 'Ready');
    if (greeting) console.log(greeting);
  }

  private async follow(): Promise<void> {
    await this.warmUp(this.config, await this.openDatabase());
    this.log.info({ url: await this.port.open(this.config) }, 'Ready');
  }

  private async openDatabase(folder?: DataFolder): Promise<Database> {
    this.port.startingStep = 'Opening the database and applying migrations';
    // TypeORM and Nest take a second to load, which the liveness probe should not wait for.
    const { DatabaseUnreachableError, openEmbedded, openServer } =
      await import('../database/open-database.js');

    let lastCause: string | undefined;
    while (!this.database) {
      try {
        this.database = await (folder ? openEmbedded(folder) : openServer(this.config));
      } catch (error) {
        if (!(error instanceof DatabaseUnreachableError)) throw error;
        if (error.message !== lastCause) this.log.warn(`${error.message}. Trying again every second.`);
        lastCause = error.message;
        this.port.startingStep =
          'Waiting for Postgres, which is out of reach or refuses the connection. The log has the cause';
        await sleep(RETRY_MS, undefined, { signal: this.stopping.signal });
      }
    }
    const { applied } = this.database;
    if (applied.length > 0) this.log.info({ migrations: applied }, 'Applied migrations');
    return this.database;
  }

  private async warmUp(config: Config, { dataSource }: Database): Promise<void> {
    const { signal } = this.stopping;
    const { startApplication } = await import('./application.js');
    const { handler, readiness, admission } = (this.application = await startApplication(
      config,
      dataSource,
      this.log,
    ));
    admission.refusal = config.WORKERS > 1 ? 'Waiting for every worker to warm up' : 'Warming up';
    this.port.handOver(handler);

    await readiness.whenReady;
    await whenGroupIsWarm(signal);
    signal.throwIfAborted();
    admission.refusal = undefined;
  }

  private async closeStores(): Promise<void> {
    await this.application?.close();
    await this.database?.close();
  }
}
