import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Cache } from '../cache/cache.js';
import { hasCacheOptions } from '../cache/cached.js';
import type { ReadPath } from '../cache/read-path.js';
import { SetupError } from '../errors.js';
import { Settings } from '../settings.js';
import { CacheBinder } from './cache-binder.js';

/** Finds the application's caches among its providers. */
@Injectable()
export class CacheRegistry {
  private readonly byName = new Map<string, ReadPath>();

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly binder: CacheBinder,
    private readonly settings: Settings,
  ) {}

  get paths(): ReadPath[] {
    return [...this.byName.values()];
  }

  find(name: string): ReadPath | undefined {
    return this.byName.get(name);
  }

  add(path: ReadPath): void {
    if (this.byName.has(path.name))
      throw new SetupError(
        `Two caches are named "${path.name}". Rename one, or provide it once and export it.`,
      );
    this.byName.set(path.name, path);
  }

  async discover(): Promise<void> {
    for (const cache of this.caches()) this.add(await this.binder.bind(cache));
    const unknown = Object.keys(this.settings.caches).find((name) => !this.byName.has(name));
    if (unknown !== undefined) {
      throw new SetupError(
        `PreheatModule has options for a cache "${unknown}", but the caches are: ${[...this.byName.keys()].join(', ')}.`,
      );
    }
  }

  private caches(): Set<Cache<unknown, unknown>> {
    const caches = new Set<Cache<unknown, unknown>>();
    for (const provider of this.discovery.getProviders()) {
      const instance: unknown = provider.instance;
      const { metatype } = provider;
      if (instance instanceof CacheRegistry && instance !== this) {
        throw new SetupError(
          'PreheatModule is imported twice. Import it once, in the root module: it is global.',
        );
      }
      if (metatype && hasCacheOptions(metatype)) {
        if (!(metatype.prototype instanceof Cache))
          throw new SetupError(`${metatype.name} is @Cached, so it must extend Cache.`);
        if (!provider.isDependencyTreeStatic() || provider.isTransient) {
          throw new SetupError(
            `${metatype.name} is request-scoped or transient, or injects something request-scoped. ` +
              'A cache is shared by all requests: put what differs between them, such as the tenant, in its key.',
          );
        }
      }
      if (instance instanceof Cache) caches.add(instance as Cache<unknown, unknown>);
    }
    return caches;
  }
}
