import { messageOf, UnavailableError } from '../errors.js';

/** SQLSTATEs: a lost connection, a refused login, too many connections, a shutdown, a missing database. */
const CONNECTION_STATES = /^((08|28|3D)\w{3}|53300|57P\w{2})$/;
/** Postgres is there, but this statement ran out of time, of a resource, or of patience for a lock. */
const STATEMENT_STATES = /^((53|57)\w{3}|55P03)$/;
const SOCKET_ERRORS =
  /^(ECONN\w+|EPIPE|ETIMEDOUT|EHOST\w+|ENET\w+|ENOTFOUND|EAI_AGAIN|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;
/** pg and TypeORM give these no code. */
const DRIVER_ERRORS =
  /Connection terminated|not queryable|timeout exceeded when trying to connect|timeout expired|Query read timeout|runner (was )?already released|Driver not Connected/i;
const DEEPEST_CAUSE = 4;

type Fields = { code?: unknown; syscall?: unknown; name?: unknown; cause?: unknown } | undefined;

/** Whether a store was out of reach, as opposed to the query or its caller being at fault. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof UnavailableError ||
    isConnectionLoss(error) ||
    STATEMENT_STATES.test(String((error as Fields)?.code))
  );
}

/** Whether the other side could not be reached, or the connection to it broke. */
export function isConnectionLoss(error: unknown): boolean {
  const { code, syscall } = (error as Fields) ?? {};
  return (
    CONNECTION_STATES.test(String(code)) ||
    SOCKET_ERRORS.test(String(code)) ||
    // A Postgres that stops takes its Unix socket away.
    (code === 'ENOENT' && syscall === 'connect') ||
    DRIVER_ERRORS.test(messageOf(error))
  );
}

/** For a loader's error, from whatever it called: `fetch` and most API clients wrap the socket's error. */
export function isCausedByOutage(error: unknown, depth = DEEPEST_CAUSE): boolean {
  const { name, cause } = (error as Fields) ?? {};
  if (isOutage(error) || name === 'TimeoutError') return true;
  return depth > 0 && cause !== undefined && isCausedByOutage(cause, depth - 1);
}

/** Postgres, a role or PgBouncer is at its limit. The connections that are open still work. */
export function isConnectionLimit(error: unknown): boolean {
  return (error as Fields)?.code === '53300' || messageOf(error).includes('no more connections allowed');
}

/** A deadlock, or a failure to serialize. It says nothing about the rows, and the next try may well work. */
export function hasLostARace(error: unknown): boolean {
  return ['40001', '40P01'].includes(String((error as Fields)?.code));
}
