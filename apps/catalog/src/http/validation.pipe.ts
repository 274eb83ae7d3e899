import { StandardSchemaValidationPipe } from '@nestjs/common';
import type { z } from 'zod';
import { type FieldFault, InvalidInputError } from './faults.js';

/** Checks every `@Body({ schema })`, and names the fields at fault. */
export const validationPipe = new StandardSchemaValidationPipe({
  exceptionFactory: (issues) => new InvalidInputError(...(issues as z.core.$ZodIssue[]).flatMap(faultsOf)),
});

function faultsOf(issue: z.core.$ZodIssue): FieldFault[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({
      field: [...issue.path, key].join('.'),
      message: 'is not a known field',
    }));
  }
  return [{ field: issue.path.join('.') || 'body', message: issue.message }];
}
