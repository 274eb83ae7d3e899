import { Injectable } from '@nestjs/common';
import { Assembler } from '../cache/assembler.js';
import { CacheResolver } from '../cache/cache-resolver.js';
import { BIND, type Cache, type LateBinder } from '../cache/cache.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Loader } from '../cache/loader.js';
import { ChangeLog } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';

/**
 * Runs a cache in a test that never calls `init()`, as most unit tests do not. It checks keys and calls
 * the loader, but keeps nothing, since it would not learn when a mock's answer changes.
 */
@Injectable()
export class UnitBinder implements LateBinder {
  constructor(
    private readonly resolver: CacheResolver,
    private readonly assembler: Assembler,
    private readonly log: ChangeLog,
    private readonly feed: Feed,
  ) {}

  async bind(cache: Cache<unknown, unknown>): Promise<void> {
    const { definition, defaults } = await this.resolver.resolve(cache);
    const loader: Loader = {
      load(keys, context) {
        LoaderCall.current?.add({ uncacheable: 'it reads a mock.' });
        return cache.load(keys, context);
      },
      versions: cache.versions.bind(cache),
      hotKeys: cache.hotKeys.bind(cache),
    };
    const guards = { ...definition.guards, existenceFilter: false };
    // The feed is not running, and this policy does without it.
    const path = this.assembler.assemble({ ...definition, policy: 'ttl', triggered: [], guards }, loader);
    cache[BIND]({ path, log: this.log, feed: this.feed, defaults });
  }
}
