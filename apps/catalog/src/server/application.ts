import { AnswerServer, Readiness } from 'nestjs-preheat';
import type { Logger } from 'pino';
import type { DataSource } from 'typeorm';
import { AppModule } from '../app.module.js';
import type { Config } from '../config.js';
import { Admission } from '../health/admission.js';
import { createHttpApp } from '../http/create-http-app.js';
import { nestLogger } from './logger.js';
import type { Handler } from './port.js';

export interface Application {
  handler: Handler;
  readiness: Readiness;
  admission: Admission;
  close(): Promise<void>;
}

/** Starts Nest without a port of its own: ours is open already, and passes requests to `handler`. */
export async function startApplication(
  config: Config,
  dataSource: DataSource,
  log: Logger,
): Promise<Application> {
  const root = AppModule.register(config, dataSource);
  const options = { logger: nestLogger(log), abortOnError: false };
  const { app, listener, attach } = await createHttpApp(root, options);
  const handler = { listener, attach, drain: () => app.get(AnswerServer).closeLane() };
  return { handler, readiness: app.get(Readiness), admission: app.get(Admission), close: () => app.close() };
}
