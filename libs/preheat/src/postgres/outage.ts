import { UnavailableError } from '../errors.js';

/** SQLSTATEs that end a connection or refuse one: a loss, a login, a limit, a shutdown, a missing database. */
const CONNECTION_STATES = /^((08|28|3D)\w{3}|53300|57P\w{2})$/;
/** Postgres is there, but this statement ran out of time, a resource, patience for a lock, or a foreign server. */
const STATEMENT_STATES = /^((53|57)\w{3}|55P03|0800\w)$/;
const SOCKET_ERRORS =
  /^(ECONN\w+|EPIPE|ETIMEDOUT|EHOST\w+|ENET\w+|ENOTFOUND|EAI_AGAIN|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;
/** pg's and TypeORM's own errors, which have no code but their fixed sentence. None of them quotes any input. */
const DRIVER_ERRORS = new Set<unknown>([
  'Connection terminated',
  'Connection terminated unexpectedly',
  'Connection terminated due to connection timeout',
  'Client has encountered a connection error and is not queryable',
  'Client was closed and is not queryable',
  'timeout exceeded when trying to connect',
  'timeout expired',
  'Query read timeout',
  'Driver not Connected',
]);
const RELEASED_RUNNER_ERRORS = new Set<unknown>([
  'QueryRunnerAlreadyReleasedError',
  'QueryRunnerProviderAlreadyReleasedError',
]);
const DEEPEST_CAUSE = 4;

type Fields = Partial<
  Record<'code' | 'syscall' | 'name' | 'message' | 'cause' | 'severity' | 'routine', unknown>
>;

const fieldsOf = (error: unknown) => (error ?? {}) as Fields;

/** Whether a store was out of reach, as opposed to the query or its caller being at fault. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof UnavailableError ||
    isConnectionLoss(error) ||
    isFromStandby(error) ||
    STATEMENT_STATES.test(String(fieldsOf(error).code))
  );
}

/** Whether the other side could not be reached, or the connection to it broke. */
export function isConnectionLoss(error: unknown): boolean {
  const { code, syscall, name, message, severity, routine } = fieldsOf(error);
  if (typeof code !== 'string') return DRIVER_ERRORS.has(message) || RELEASED_RUNNER_ERRORS.has(name);
  // Postgres failed one statement and goes on, whatever the code. A NUL in the SQL gives 08P01, for one.
  if (severity === 'ERROR' && routine !== undefined) return false;
  return (
    CONNECTION_STATES.test(code) ||
    SOCKET_ERRORS.test(code) ||
    // A Postgres that stops takes its Unix socket away.
    (code === 'ENOENT' && syscall === 'connect')
  );
}

/** Whether a statement of `onPrimary` reached a standby. */
export function isFromStandby(error: unknown): boolean {
  const { code, routine } = fieldsOf(error);
  return code === '55000' && routine === 'pg_current_wal_lsn';
}

/** For a loader's error, from whatever it called: `fetch` and most API clients wrap the socket's error. */
export function isCausedByOutage(error: unknown, depth = DEEPEST_CAUSE): boolean {
  const { name, cause } = fieldsOf(error);
  if (isOutage(error) || name === 'TimeoutError') return true;
  return depth > 0 && cause !== undefined && isCausedByOutage(cause, depth - 1);
}

/** Of a failure to connect: Postgres, a role or PgBouncer is at its limit. The open connections still work. */
export function isConnectionLimit(error: unknown): boolean {
  const { code, message } = fieldsOf(error);
  // PgBouncer has one code for all its refusals.
  return code === '53300' || (code === '08P01' && String(message).startsWith('no more connections allowed'));
}

/** A deadlock, or a failure to serialize. It says nothing about the rows, and the next try may well work. */
export function hasLostARace(error: unknown): boolean {
  return ['40001', '40P01'].includes(String(fieldsOf(error).code));
}

/** A primary can refuse writes too, as a hosted one does when its disk is full. */
export function isReadOnlyRefusal(error: unknown): boolean {
  return fieldsOf(error).code === '25006';
}
