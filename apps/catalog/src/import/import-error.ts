/** The file cannot be imported. Nothing was changed, and the message tells its owner what to do. */
export class ImportError extends Error {
  override readonly name: string = 'ImportError';
}

export class FileTooLargeError extends ImportError {
  override readonly name = 'FileTooLargeError';
}

const MAX_LISTED = 60;

/** Quotes a value from the file in a message: short, on one line, and harmless in a terminal. */
export function quote(value: string): string {
  const shown = value.length > 60 ? `${value.slice(0, 60)}…` : value;
  return `"${shown.replace(/[\p{Cc}\p{Cs}]+/gu, ' ')}"`;
}

export function quoteAll(values: readonly string[]): string {
  const shown = values.slice(0, MAX_LISTED).map(quote).join(', ');
  return values.length > MAX_LISTED ? `${shown} and ${values.length - MAX_LISTED} more` : shown;
}
