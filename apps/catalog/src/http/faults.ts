/** What a service can refuse, free of HTTP. `problem.ts` gives each its status. */

export interface FieldFault {
  /** A path such as `variants.0.price`. */
  field: string;
  message: string;
}

const MAX_REPORTED_FAULTS = 20;

abstract class FieldsError extends Error {
  readonly faults: readonly FieldFault[];

  constructor(...faults: FieldFault[]) {
    super(faults.map(({ field, message }) => `${field}: ${message}`).join('; '));
    this.faults = faults;
  }
}

export class InvalidInputError extends FieldsError {
  constructor(...faults: FieldFault[]) {
    super(...faults.slice(0, MAX_REPORTED_FAULTS));
  }
}

/** Stock would fall below zero. */
export class ShortageError extends FieldsError {}

export class ReusedKeyError extends Error {
  constructor() {
    super('This Idempotency-Key was used for other changes. Give each request a key of its own.');
  }
}

export class NoSuchRecordError extends Error {}

/** The change is well formed, but clashes with what is stored. */
export class ConflictError extends Error {}

export class ContendedError extends ConflictError {
  constructor() {
    super('Another write is holding this record. Try again.');
  }
}

/** The record has changed since the caller read it. */
export class OutdatedError extends Error {}

/** Postgres was lost during a write. The message says what became of the write. */
export abstract class WriteOutageError extends Error {}

export class NotWrittenError extends WriteOutageError {
  constructor(cause: unknown) {
    super('The database is busy or out of reach. Nothing was written, so try again shortly.', { cause });
  }
}

export class UnconfirmedWriteError extends WriteOutageError {
  constructor(howToTell: string, cause: unknown) {
    super(`The database did not confirm the write, which may still happen. ${howToTell} before you retry.`, {
      cause,
    });
  }
}
