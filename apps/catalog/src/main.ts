#!/usr/bin/env node
import { describeError } from './describe-error.js';
import { program } from './cli/program.js';

try {
  await program.parseAsync();
} catch (error) {
  console.error(`preheat: ${describeError(error)}`);
  if (process.env.LOG_LEVEL === 'debug' && error instanceof Error) console.error(error.stack);
  process.exit(1);
}
