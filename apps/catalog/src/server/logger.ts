import type { LoggerService } from '@nestjs/common';
import { destination, type Level, type Logger, pino } from 'pino';
import type { Config } from '../config.js';
import { describeError } from '../describe-error.js';

/** They list every module and route at start. */
const NEST_INTERNALS = new Set([
  'NestFactory',
  'InstanceLoader',
  'RoutesResolver',
  'RouterExplorer',
  'NestApplication',
]);

/** JSON lines on stdout, or plain ones when that is a terminal. */
export async function createLog({ LOG_LEVEL: level }: Config): Promise<Logger> {
  const options = { level, formatters: { level: (label: string) => ({ level: label }) } };
  if (!process.stdout.isTTY) {
    return pino({ ...options, timestamp: pino.stdTimeFunctions.isoTime }, destination({ sync: true }));
  }

  const { default: pretty } = await import('pino-pretty');
  return pino(options, pretty({ sync: true, singleLine: true, ignore: 'pid,hostname,context' }));
}

/** Takes what is written to Nest's `Logger`, by the service and by the library, to pino. */
export function nestLogger(log: Logger): LoggerService {
  const writer =
    (level: Level) =>
    (message: unknown, ...rest: unknown[]) => {
      const context = rest.pop();
      const trace = [message, ...rest].find((part) => part instanceof Error)?.stack;
      const fields = { context, stack: trace ?? rest.find((part) => typeof part === 'string') };
      const quiet = level === 'info' && NEST_INTERNALS.has(String(context));
      log[quiet ? 'debug' : level](fields, describeError(message));
    };
  return {
    verbose: writer('trace'),
    debug: writer('debug'),
    log: writer('info'),
    warn: writer('warn'),
    error: writer('error'),
    fatal: writer('fatal'),
  };
}
