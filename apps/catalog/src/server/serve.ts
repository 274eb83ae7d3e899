import cluster from 'node:cluster';
import type { Config } from '../config.js';
import { createLog } from './logger.js';
import { type ServeOptions, Service } from './service.js';
import { Supervisor } from './workers/supervisor.js';

/** Runs the service until a signal ends the process. */
export async function serve(config: Config, options: ServeOptions = {}): Promise<void> {
  const log = await createLog(config);
  // Not `once`: npm passes Ctrl-C on, so it arrives twice.
  const signalled = new Promise<NodeJS.Signals>((resolve) => {
    process.on('SIGTERM', resolve).on('SIGINT', resolve);
  });

  if (config.WORKERS > 1 && cluster.isPrimary) {
    const supervisor = new Supervisor(config.WORKERS, log);
    supervisor.start();
    supervisor.stop(await signalled);
    return;
  }

  const service = new Service(config, log);
  await Promise.race([service.start(options), signalled]);
  await service.stop(await signalled);
  process.exit();
}
