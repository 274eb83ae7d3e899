import type { Type } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { SetupError } from '../errors.js';
import type { Watch } from '../freshness/watch.js';
import { KEY_TYPES } from '../guards/key-check.js';
import { parseOptions } from '../settings.js';
import { type NamedTable, watchTable } from '../tables/table-watch.js';
import type { Entity, WatchOptions } from '../tables/watched-table.js';
import { type CacheTuning, overlay, tuningSchema } from '../tuning.js';
import { isEntitySchema } from '../typeorm/data-source.js';
import { EntityGraph, relationPaths, type Relations } from '../typeorm/entity-graph.js';
import { type EntityWatch, isEntityWatch, watchEntity } from '../typeorm/entity-watch.js';
import { z } from '../zod.js';
import { Cache } from './cache.js';
import { cacheOptionsOf } from './cached.js';
import type { Loader } from './loader.js';

export type CacheClass = abstract new (...args: never[]) => object;

/** What a cache class says of itself. Working it out needs no connection, so a migration can do it too. */
export interface Declaration {
  readonly options: z.output<typeof cacheSchema>;
  readonly watches: readonly (EntityWatch | NamedTable)[];
  readonly joins: readonly (EntityWatch | NamedTable)[];
  /** What the default loader reads, if the first watch is an entity. */
  readonly graph: EntityGraph | undefined;
  /** Whether the graph's tables are among the joins. */
  readonly joinsGraph: boolean;
}

const NOT_AN_ENTITY = 'must be an entity. If it is undefined here, two files import each other';

const names = z.array(z.string());
const entity = z.custom<Entity>(
  (given) => typeof given === 'function' || typeof given === 'string' || isEntitySchema(given),
  NOT_AN_ENTITY,
);
const watch = z.preprocess(
  (given) =>
    typeof given === 'object' && given !== null && !isEntitySchema(given) ? given : { entity: given },
  z
    .strictObject({
      entity: entity.optional(),
      table: z.string().min(1).optional(),
      by: z.union([z.string(), names.nonempty()]).optional(),
      from: z.union([z.string(), names]).optional(),
      columns: names.optional(),
      ignore: names.optional(),
      visible: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
    })
    .refine((given) => given.entity !== undefined || given.table !== undefined, {
      path: ['entity'],
      error: NOT_AN_ENTITY,
    })
    .refine((given) => given.entity === undefined || given.table === undefined, 'has an entity and a table')
    .transform((given) => given as WatchOptions),
);
const oneOrMoreWatches = z.preprocess((given) => [given].flat(), z.array(watch)).default([]);
const keyType = z.enum(KEY_TYPES);
const relations: z.ZodType<Relations> = z.lazy(() =>
  z.union([names, z.record(z.string(), z.union([z.boolean(), relations]))], 'must be a list of relations'),
);

export const cacheSchema = tuningSchema.extend({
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
  relations: relations.transform(relationPaths).optional(),
  batchBy: z.string().optional(),
  functions: z.record(z.string(), names).default({}),
  exact: z.boolean().default(false),
  ignoreContext: z.boolean().optional(),
  shape: z.union([z.string(), z.number()]).optional(),
  classes: z.array(z.custom<Type>((given) => typeof given === 'function', 'must be a class')).default([]),
});

export const overrides = (cache: object, method: keyof Loader) =>
  Reflect.get(cache, method) !== Cache.prototype[method];

export function declareCache(
  type: CacheClass,
  dataSource: DataSource | undefined,
  tunings: Readonly<Record<string, CacheTuning>> = {},
): Declaration {
  const options = optionsOf(type, tunings);
  const [watches = [], joins = []] = [options.watch, options.joins].map((list) =>
    list.map((one) => declareWatch(one, dataSource)),
  );
  const [first, ...others] = watches;
  if (!dataSource || !first || !isEntityWatch(first)) {
    if (options.relations)
      throw new SetupError(`${type.name} has \`relations\`, so it must watch an entity first.`);
    return { options, watches, joins, graph: undefined, joinsGraph: false };
  }

  const graph = new EntityGraph(first.options, options.relations ?? [], dataSource);
  // A hand-written loader may never read the entity's relations, and then needs no triggers on their tables.
  const joinsGraph = options.relations !== undefined || !overrides(type.prototype as object, 'load');
  return joinsGraph
    ? { options, watches: [graph.watch, ...others], joins: [...joins, ...graph.joins], graph, joinsGraph }
    : { options, watches, joins, graph, joinsGraph };
}

/** The watches for which a cache class needs triggers. */
export function watchesOf(type: CacheClass, dataSource?: DataSource): { cache: string; watches: Watch[] } {
  const { options, watches, joins } = declareCache(type, dataSource);
  return { cache: options.name, watches: options.policy === 'event' ? [...watches, ...joins] : [] };
}

function optionsOf(type: CacheClass, tunings: Readonly<Record<string, CacheTuning>>) {
  const given = cacheOptionsOf(type);
  if ((['watch', 'joins'] as const).some((option) => option in given && given[option] === undefined)) {
    throw new SetupError(`${type.name} watches undefined. Two files probably import each other.`);
  }
  return withTuning(cacheSchema, given, tunings, type.name);
}

/** A decorator's options, checked, under the module's overrides for that cache. */
export function withTuning<T>(
  schema: z.ZodType<T>,
  given: CacheTuning & { name: string },
  tunings: Readonly<Record<string, CacheTuning>>,
  owner: string,
): T {
  // Alone first, since an override could hide a fault in the decorator.
  parseOptions(schema, given, owner);
  const tuning = Object.hasOwn(tunings, given.name) ? tunings[given.name] : {};
  return parseOptions(schema, overlay(given, tuning), owner);
}

/** A bare name is TypeORM's if TypeORM knows it, as it does a junction's. Otherwise it is a table's. */
function declareWatch(options: WatchOptions, dataSource: DataSource | undefined): EntityWatch | NamedTable {
  if ('table' in options) return watchTable(options);
  const { entity: given, ...parts } = options;
  const isTable = typeof given === 'string' && !dataSource?.hasMetadata(given);
  return isTable ? watchTable({ table: given, ...parts }) : watchEntity(options, dataSource);
}
