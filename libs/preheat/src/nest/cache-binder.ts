import { Injectable } from '@nestjs/common';
import { Assembler } from '../cache/assembler.js';
import { CacheResolver } from '../cache/cache-resolver.js';
import { BIND, type Cache } from '../cache/cache.js';
import { overrides } from '../cache/declaration.js';
import type { ReadPath } from '../cache/read-path.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';

/** Gives a subclass of `Cache` its read path, and a loader for the methods that it leaves to the library. */
@Injectable()
export class CacheBinder {
  constructor(
    private readonly assembler: Assembler,
    private readonly resolver: CacheResolver,
    private readonly log: ChangeLog,
    private readonly feed: Feed,
  ) {}

  async bind(cache: Cache<unknown, unknown>): Promise<ReadPath> {
    const { definition, defaults } = await this.resolver.resolve(cache);
    // A hand-written loader may answer for keys that have no row.
    const hasRowForEachKey = !overrides(cache, 'load') && definition.watches[0]?.isByPrimaryKey;
    const path = this.assembler.assemble(definition, cache, { hasRowForEachKey });
    cache[BIND]({ path, log: this.log, feed: this.feed, defaults });
    return path;
  }
}
