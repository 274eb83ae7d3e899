import { Injectable } from '@nestjs/common';
import { Assembler } from '../cache/assembler.js';
import { BIND, Cache } from '../cache/cache.js';
import { type Definition, defineCache, isKeyedByPrimaryKey } from '../cache/definition.js';
import { EntityLoaders, RowKeys } from '../cache/entity-loader.js';
import type { Loader } from '../cache/loader.js';
import type { ReadPath } from '../cache/read-path.js';
import { SetupError } from '../errors.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';
import { Settings } from '../settings.js';
import { Database } from '../stores/database.js';

type AnyCache = Cache<unknown, unknown>;

/** Gives a subclass of `Cache` its read path, and a loader for the methods that it leaves to the library. */
@Injectable()
export class CacheBinder {
  constructor(
    private readonly assembler: Assembler,
    private readonly entityLoaders: EntityLoaders,
    private readonly database: Database,
    private readonly log: ChangeLog,
    private readonly feed: Feed,
    private readonly settings: Settings,
  ) {}

  bind(cache: AnyCache): ReadPath {
    const definition = defineCache(cache.constructor, this.database.dataSource, this.settings.caches);
    checkMethods(cache, definition);
    // A hand-written loader may answer for keys that have no row.
    const path = this.assembler.assemble(definition, cache, { hasRowForEachKey: !overrides(cache, 'load') });
    const [first] = definition.watches;
    const defaults =
      first && isKeyedByPrimaryKey(definition)
        ? this.entityLoaders.for(first, new RowKeys(first, definition.key, path.keys))
        : undefined;
    cache[BIND]({ path, log: this.log, feed: this.feed, defaults });
    return path;
  }
}

const overrides = (cache: AnyCache, method: keyof Loader) => cache[method] !== Cache.prototype[method];

function checkMethods(cache: AnyCache, definition: Definition): void {
  const { name } = cache.constructor;
  if (!overrides(cache, 'load') && !isKeyedByPrimaryKey(definition)) {
    throw new SetupError(
      `${name} needs a load() method, or a first watch whose primary key is the cache's key.`,
    );
  }
  const isOneRow =
    isKeyedByPrimaryKey(definition) && definition.watches.length + definition.joins.length === 1;
  if (definition.policy === 'version' && !overrides(cache, 'versions') && !isOneRow) {
    throw new SetupError(
      `${name} has policy: 'version' and is not one watched row, so it needs a versions() method.`,
    );
  }
}
