/** The key cannot name a row. Thrown before any I/O; over HTTP it is a 400. */
export class InvalidKeyError extends Error {
  override readonly name = 'InvalidKeyError';
}

/** There is nothing to serve and no way to load just now; over HTTP it is a 503. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
  readonly retryAfterSeconds = 1;
}

/** The library is set up wrongly. Trying again will not help, so the message says what will. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

export function messageOf(error: unknown): string {
  // A host name with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  return (error as Partial<Error> | undefined)?.message ?? String(error);
}
