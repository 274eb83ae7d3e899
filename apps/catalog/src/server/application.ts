import type { RequestListener } from 'node:http';
import { Readiness } from 'nestjs-preheat';
import type { Logger } from 'pino';
import type { DataSource } from 'typeorm';
import { AppModule } from '../app.module.js';
import type { Config } from '../config.js';
import { Traffic } from '../health/traffic.js';
import { createHttpApp } from '../http/create-http-app.js';
import { nestLogger } from './logger.js';

export interface Application {
  listener: RequestListener;
  readiness: Readiness;
  traffic: Traffic;
  close(): Promise<void>;
}

/** Starts Nest without a port of its own: ours is open already, and passes requests to `listener`. */
export async function startApplication(
  config: Config,
  dataSource: DataSource,
  log: Logger,
): Promise<Application> {
  const root = AppModule.register(config, dataSource);
  const options = { logger: nestLogger(log), abortOnError: false };
  const { app, listener } = await createHttpApp(root, options);
  return { listener, readiness: app.get(Readiness), traffic: app.get(Traffic), close: () => app.close() };
}
