import pg from 'pg';
import { clientClassOf, honourOwnTypes, isNative } from './driver.js';
import { surviveErrors } from './watched-pool.js';

/** SQLSTATEs for what pg-native reports in words alone. */
export const UNABLE_TO_CONNECT = '08001';
const CONNECTION_FAILURE = '08006';

/**
 * A pool of the library's own, with the client of the application's. The same options mean other things to pg and
 * to pg-native: only the latter tries TLS unasked, and it checks no certificate unless told to.
 */
export function poolBeside(application: pg.Pool, options: pg.PoolConfig): pg.Pool {
  class Client extends clientClassOf(application) {
    constructor(config?: pg.ClientConfig) {
      super(config);
      if (isNative(this)) reportAsPgDoes(this);
    }
  }
  // In a pipeline, libpq refuses several statements in one text.
  const config = { ...options, Client, pipeline: false };
  return new pg.Pool(config).on('connect', surviveErrors).on('error', () => {});
}

function reportAsPgDoes(client: pg.Client): void {
  honourOwnTypes(client);
  const connect = client.connect.bind(client) as (done: (error?: Error | null) => void) => void;
  const query = client.query.bind(client) as (...statement: unknown[]) => Promise<unknown> | undefined;
  let isLost = false;
  client.on('error', () => (isLost = true));

  Object.assign(client, {
    connect: (done: (error?: Error | null) => void) =>
      connect((error) => done(error && Object.assign(error, { code: UNABLE_TO_CONNECT }))),
    query: (...statement: unknown[]) =>
      // The application's own `onConnect` may pass a callback, and get no promise.
      query(...statement)?.catch((error: Error) => {
        throw isLost ? Object.assign(error, { code: CONNECTION_FAILURE, severity: 'FATAL' }) : error;
      }),
  });
}
