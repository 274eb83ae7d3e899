import type { Type } from '@nestjs/common';
import { type DataSource, InstanceChecker } from 'typeorm';
import { z } from 'zod';
import { SetupError } from '../errors.js';
import { resolveWatch, type EntityWatch } from '../typeorm/entity-watch.js';
import { KEY_TYPES, type KeyShape } from '../guards/key-check.js';
import { parseOptions } from '../settings.js';
import { type CacheTuning, overlay, type Tuning, tuningSchema } from '../tuning.js';
import { cacheOptionsOf, type Policy } from './cached.js';
import { keyShapeOf, projection } from './watched-keys.js';

/** `CacheOptions`, checked, and resolved against TypeORM's metadata. */
export interface Definition extends Tuning {
  readonly name: string;
  readonly policy: Policy;
  readonly key: KeyShape;
  readonly watches: readonly EntityWatch[];
  readonly joins: readonly EntityWatch[];
  /** The watches and joins that need a trigger. */
  readonly triggered: readonly EntityWatch[];
  readonly batchBy?: string;
  readonly shape?: string | number;
  readonly classes: readonly Type[];
}

const names = z.array(z.string());
const entity = z.custom<EntityWatch['options']['entity']>(
  (given) =>
    typeof given === 'function' || typeof given === 'string' || InstanceChecker.isEntitySchema(given),
  'must be an entity. If it is undefined here, two files import each other',
);
const watch = z.preprocess(
  (given) =>
    typeof given === 'object' && given !== null && !InstanceChecker.isEntitySchema(given)
      ? given
      : { entity: given },
  z.strictObject({
    entity,
    by: z.union([z.string(), names.nonempty()]).optional(),
    from: z.union([z.string(), names]).optional(),
    columns: names.optional(),
    ignore: names.optional(),
    visible: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  }),
);
const oneOrMoreWatches = z.preprocess((given) => [given].flat(), z.array(watch)).default([]);
const keyType = z.enum(KEY_TYPES);

const schema = tuningSchema.extend({
  name: z.string().regex(/^[\w:.-]{1,60}$/, 'must be 1 to 60 letters, digits or _:.-'),
  key: z
    .union(
      [
        keyType,
        z.record(z.string(), keyType).refine((fields) => Object.keys(fields).length > 0, 'has no fields'),
      ],
      `must be one of ${KEY_TYPES.join(', ')}, or an object of those`,
    )
    .optional(),
  policy: z.enum(['event', 'version', 'ttl']).default('event'),
  watch: oneOrMoreWatches,
  joins: oneOrMoreWatches,
  batchBy: z.string().optional(),
  shape: z.union([z.string(), z.number()]).optional(),
  classes: z.array(z.custom<Type>((given) => typeof given === 'function', 'must be a class')).default([]),
});

export function defineCache(
  type: { readonly name: string },
  dataSource: DataSource,
  overrides: Readonly<Record<string, CacheTuning>> = {},
): Definition {
  const given = cacheOptionsOf(type);
  if ((['watch', 'joins'] as const).some((option) => option in given && given[option] === undefined)) {
    throw new SetupError(`${type.name} watches undefined. Two files probably import each other.`);
  }
  // Alone first, since an override could hide a fault in the decorator.
  parseOptions(schema, given, type.name);
  const options = parseOptions(
    schema,
    overlay(given, Object.hasOwn(overrides, given.name) ? overrides[given.name] : {}),
    type.name,
  );
  const watches = options.watch.map((one) => resolveWatch(one, dataSource));
  const joins = options.joins.map((one) => resolveWatch(one, dataSource));
  const key = options.key ?? (watches[0] && keyShapeOf(watches[0]));
  if (!key)
    throw new SetupError(`${type.name} watches nothing, so it must name its key type, as in key: 'uuid'.`);

  // Throws for a watch that does not fit the key.
  for (const one of watches) projection(options.name, key, one);

  const triggered = options.policy === 'event' ? [...watches, ...joins] : [];
  const definition = { ...options, key, watches, joins, triggered };
  const conflict = conflictIn(definition);
  if (conflict) throw new SetupError(`${type.name} ${conflict}`);
  return definition;
}

/** Whether the library can find this cache's rows by their key, with no help. */
export function isKeyedByPrimaryKey({ watches: [first], key }: Definition): boolean {
  return (
    first?.isByPrimaryKey === true &&
    first.byColumns.length === (typeof key === 'string' ? 1 : Object.keys(key).length)
  );
}

function conflictIn(definition: Definition): string | undefined {
  const { policy, key, batchBy, guards, pinned, refresh, ttl, triggered } = definition;
  if (batchBy !== undefined && (typeof key === 'string' || !(batchBy in key))) {
    return `has batchBy: '${batchBy}', which is not a field of its key. Give it a composite key with that field.`;
  }
  if (guards.existenceFilter && (policy !== 'event' || !definition.watches[0]?.isByPrimaryKey)) {
    return "can have an existence filter only with policy: 'event' and a first watch that goes by the primary key.";
  }
  if (pinned && policy === 'ttl')
    return "is pinned, so under policy: 'ttl' nothing would ever reload it. Drop one of the two.";

  const outlivesExpiry = pinned || triggered.length > 0;
  const slowTier = refresh.tiers?.find((tier) => tier.every >= ttl * (1 - guards.jitter));
  if (slowTier && !outlivesExpiry) {
    return `would expire before its tier "${slowTier.name}" is refreshed. Raise ttl, or refresh that tier more often.`;
  }
  return undefined;
}
