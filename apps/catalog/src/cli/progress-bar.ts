import { SingleBar } from 'cli-progress';

/** Progress goes to stderr: a bar in a terminal, and in a log a line every few seconds. */
export const progressBar = (format: string) =>
  new SingleBar({ format, clearOnComplete: true, linewrap: true, noTTYOutput: true });
