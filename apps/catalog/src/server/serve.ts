import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { Logger } from 'pino';
import type { Config } from '../config.js';
import { DataFolder } from '../database/embedded/data-folder.js';
import type { Database } from '../database/open-database.js';
import { describeError } from '../describe-error.js';
import type { Application } from './application.js';
import { banner } from './banner.js';
import { createLog } from './logger.js';
import { Port } from './port.js';

const RETRY_MS = 1_000;
const CLOSE_STORES_MS = 5_000;

export interface ServeOptions {
  /** Runs on the migrated database, before the warm-up. */
  prepare?: (database: Database) => Promise<void>;
}

/** Runs the service until a signal ends the process. */
export async function serve(config: Config, options: ServeOptions = {}): Promise<never> {
  const service = new Service(config, await createLog(config));
  const signalled = new Promise<NodeJS.Signals>((resolve) => {
    process.on('SIGTERM', resolve).on('SIGINT', resolve);
  });
  await Promise.race([service.start(options), signalled]);
  await service.stop(await signalled);
  process.exit();
}

/** One process's life: port, database, application, warm-up; then drain, port, application, database. */
class Service {
  private readonly port = new Port();
  private readonly stopping = new AbortController();
  private database?: Database;
  private application?: Application;

  constructor(
    private readonly config: Config,
    private readonly log: Logger,
  ) {}

  async start({ prepare }: ServeOptions): Promise<void> {
    const folder = this.config.DATABASE_URL ? undefined : await DataFolder.claim();
    const url = await this.port.open(this.config);
    this.log.info({ url }, 'Listening');
    if (!this.config.REDIS_URL) this.log.info('REDIS_URL is not set, so the cache is memory only');

    const generatedToken = this.config.ADMIN_TOKEN ? undefined : folder?.adminToken();
    const config = { ...this.config, ADMIN_TOKEN: this.config.ADMIN_TOKEN ?? generatedToken };
    // Nest and TypeORM take a second to load, which the liveness probe should not wait for.
    const [database, { startApplication }] = await Promise.all([
      this.openDatabase(folder),
      import('./application.js'),
    ]);
    this.database = database;
    if (database.applied.length > 0) this.log.info({ migrations: database.applied }, 'Applied migrations');

    this.port.startingStep = 'Preparing the catalog';
    await prepare?.(database);
    const greeting =
      (folder ?? process.stdout.isTTY) && (await banner(config, database.dataSource, url, generatedToken));
    this.application = await startApplication(config, database.dataSource, this.log);
    this.port.handOver(this.application.listener);
    if (config.ADMIN_TOKEN) folder?.advertise({ url, adminToken: config.ADMIN_TOKEN });

    await this.application.readiness.whenWarm(this.stopping.signal);
    this.log.info({ url }, 'Ready');
    if (greeting) console.log(greeting);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.log.info({ signal }, 'Draining');
    this.stopping.abort();
    this.port.drain();
    if (this.application) {
      this.application.traffic.refusal = 'Draining';
      // Load balancers need time to notice. A person who presses Ctrl-C has none in front.
      if (signal === 'SIGTERM') await sleep(ms(this.config.DRAIN_TIME));
    }
    await this.port.close();
    // A frozen server never confirms.
    await Promise.race([this.closeStores(), sleep(CLOSE_STORES_MS)]);
    this.log.info('Stopped');
  }

  private async closeStores(): Promise<void> {
    await this.application?.close();
    await this.database?.close();
  }

  private async openDatabase(folder: DataFolder | undefined): Promise<Database> {
    const { DatabaseUnreachableError, openEmbedded, openServer } =
      await import('../database/open-database.js');
    this.port.startingStep = 'Opening the database and applying migrations';
    if (folder) return openEmbedded(folder);

    for (;;) {
      try {
        return await openServer(this.config);
      } catch (error) {
        if (!(error instanceof DatabaseUnreachableError)) throw error;
        const reason = `${describeError(error)}. Trying again every second.`;
        if (reason !== this.port.startingStep) this.log.warn(reason);
        this.port.startingStep = reason;
      }
      await sleep(RETRY_MS, undefined, { signal: this.stopping.signal });
    }
  }
}
