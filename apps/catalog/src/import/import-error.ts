/** The file cannot be imported. Nothing was changed, and the message tells its owner what to do. */
export class ImportError extends Error {
  override readonly name: string = 'ImportError';
}

export class FileTooLargeError extends ImportError {
  override readonly name = 'FileTooLargeError';
}

/** Quotes a value from the file in a message: short, on one line, and harmless in a terminal. */
export function quote(value: string): string {
  const shown = value.length > 60 ? `${value.slice(0, 60)}…` : value;
  return `"${shown.replace(/[\p{Cc}\p{Cs}]+/gu, ' ')}"`;
}
