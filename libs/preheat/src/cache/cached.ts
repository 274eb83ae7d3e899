import { Injectable, type Type } from '@nestjs/common';
import { SetupError } from '../errors.js';
import type { Entity, WatchOptions } from '../tables/watched-table.js';
import type { KeyShape } from '../guards/key-check.js';
import type { CacheTuning } from '../tuning.js';
import type { Relations } from '../typeorm/entity-graph.js';
import { watchContextReads } from '../context/context-reads.js';
import type { Functions, Policy } from './definition.js';
import { noteApplicationCode } from './release.js';

export interface CacheOptions extends CacheTuning {
  /** Unique in the application. It appears in Redis keys, metrics and logs. */
  name: string;
  /** Default: the type of the columns that the first watch goes by. */
  key?: KeyShape;
  /**
   * - `event` (the default): at most `maxStaleness` behind a watched change or an `invalidate`.
   * - `version`: each read compares a version with Postgres, so it is never behind.
   * - `ttl`: expiry alone.
   */
  policy?: Policy;
  /** The tables in which an entry's key names the rows that it is built from. */
  watch?: Entity | WatchOptions | readonly (Entity | WatchOptions)[];
  /** Other tables that the loader reads. An entry depends on all their rows, unless `dependsOn` says which. */
  joins?: Entity | WatchOptions | readonly (Entity | WatchOptions)[];
  /** The relations that the default loader loads, besides the eager ones. Their tables are watched for you. */
  relations?: Relations;
  /** The SQL functions that the loader calls, each with the tables that it reads. Without this, it runs uncached. */
  functions?: Functions;
  /** The watches and joins are complete, so the loader's SQL need not be checked against them. */
  exact?: boolean;
  /** Vouches that its values are the same whatever the loader finds in a caller's context, such as a request's id. */
  ignoreContext?: boolean;
  /** A field of a composite key, such as a tenant, whose values never share a call of the loader. */
  batchBy?: string;
  /**
   * Lets releases share entries in Redis, so that a deploy finds it warm. Give anything that changes whenever the
   * values do, such as the SQL; the loader's own code and the watched columns count already. Without it, any change
   * to the application's code keeps releases apart.
   */
  shape?: string | number;
  /** Classes, other than entities, whose instances appear in values. */
  classes?: readonly Type[];
}

const OPTIONS = Symbol('preheat options');

/** Makes a subclass of `Cache` a provider that `PreheatModule` finds and runs. */
export function Cached(options: CacheOptions): ClassDecorator {
  noteApplicationCode(Cached);
  watchContextReads();
  return (target) => {
    Injectable()(target);
    Reflect.defineMetadata(OPTIONS, options, target);
  };
}

export function hasCacheOptions(type: object): boolean {
  return Reflect.hasMetadata(OPTIONS, type);
}

export function cacheOptionsOf(type: { readonly name: string }): CacheOptions {
  if (hasCacheOptions(type)) return Reflect.getMetadata(OPTIONS, type) as CacheOptions;
  throw new SetupError(`${type.name} has no options. Decorate it with @Cached({ name: '…' }).`);
}
