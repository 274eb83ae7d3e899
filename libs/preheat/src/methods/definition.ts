import { cacheSchema, withTuning } from '../cache/declaration.js';
import { type Definition, defineCache } from '../cache/definition.js';
import { type CacheTuning, overlay, tuningSchema } from '../tuning.js';
import { z } from '../zod.js';
import type { CachedMethodOptions } from './cached-method.js';

const schema = cacheSchema
  .omit({ key: true, watch: true, joins: true, relations: true, batchBy: true, exact: true })
  .extend({ name: z.string().regex(/^[\p{L}\w$:.-]{1,200}$/u, 'must be 1 to 200 letters, digits or _$:.-') })
  .extend({ policy: z.enum(['event', 'ttl']).default('event') })
  .extend({ key: z.custom((given) => typeof given === 'function', 'must be a function').optional() });

const { warmup, refresh } = tuningSchema.parse({});

export interface MethodDefinition extends Definition {
  /** The user has given its results a lifetime. */
  readonly keepsResults: boolean;
}

export function defineMethod(
  method: string,
  given: CachedMethodOptions,
  tunings: Readonly<Record<string, CacheTuning>>,
): MethodDefinition {
  const options = withTuning(schema, { name: method, ...given }, tunings, method);
  const fixed = { key: 'text' as const, batchSize: 1, watch: [], joins: [], exact: true };
  // It is never called without a caller, and its results stay in memory. Its statements are warmed and shared.
  const forStatements = options.policy === 'event' && { warmup, refresh, shared: false };
  const keepsResults = options.policy === 'ttl' || overlay(given, tunings[options.name]).ttl !== undefined;
  const definition = defineCache(method, { ...options, ...fixed, ...forStatements }, [], []);
  return { ...definition, isMethod: true, keepsResults };
}
