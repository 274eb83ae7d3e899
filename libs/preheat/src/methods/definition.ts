import { cacheSchema, withTuning } from '../cache/declaration.js';
import { type Definition, defineCache } from '../cache/definition.js';
import type { CacheTuning } from '../tuning.js';
import { z } from '../zod.js';
import type { CachedMethodOptions } from './cached-method.js';

const schema = cacheSchema
  .omit({ key: true, watch: true, joins: true, relations: true, batchBy: true, exact: true })
  .extend({ name: z.string().regex(/^[\p{L}\w$:.-]{1,200}$/u, 'must be 1 to 200 letters, digits or _$:.-') })
  .extend({ policy: z.enum(['event', 'ttl']).default('event') });

/** Each call is a batch of its own, and only the bulkhead limits how many run. */
export function defineMethod(
  method: string,
  given: CachedMethodOptions,
  tunings: Readonly<Record<string, CacheTuning>>,
): Definition {
  const options = withTuning(schema, { name: method, concurrency: Infinity, ...given }, tunings, method);
  const fixed = { key: 'text' as const, batchSize: 1, watch: [], joins: [], exact: false };
  return { ...defineCache(method, { ...options, ...fixed }, [], []), isMethod: true };
}
