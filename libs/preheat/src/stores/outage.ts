import { messageOf, UnavailableError } from '../errors.js';

/** SQLSTATEs: a lost connection, a refused login, exhausted resources, a shutdown or cancel, a missing database. */
const OUTAGE_STATES = /^(08|28|53|57|3D)\w{3}$/;
const SOCKET_ERRORS = /^(ECONN\w+|EPIPE|ETIMEDOUT|EHOST\w+|ENET\w+|ENOTFOUND|EAI_AGAIN)$/;
/** pg and TypeORM give these no code. */
const DRIVER_ERRORS =
  /Connection terminated|not queryable|timeout exceeded when trying to connect|timeout expired|Query read timeout|runner (was )?already released|Driver not Connected/i;

/** Whether Postgres was out of reach, as opposed to the query or its caller being at fault. */
export function isOutage(error: unknown): boolean {
  if (error instanceof UnavailableError) return true;
  const code = String((error as { code?: unknown } | undefined)?.code);
  return OUTAGE_STATES.test(code) || SOCKET_ERRORS.test(code) || DRIVER_ERRORS.test(messageOf(error));
}
