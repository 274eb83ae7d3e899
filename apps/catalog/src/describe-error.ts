/** An error's message alone: its other fields may hold SQL, parameters or a connection string. */
export function describeError(error: unknown): string {
  // Node reports a refused connection to a host with several addresses this way, with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(describeError).join('; ');
  return error instanceof Error ? error.message : String(error);
}
