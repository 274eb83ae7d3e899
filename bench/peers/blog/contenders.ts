import { Module, type Provider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  Cache,
  Cached,
  CachedMethod,
  type CacheOptions,
  type LoadContext,
  PreheatModule,
  type PreheatOptions,
} from 'nestjs-preheat';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { open as openBentoCache } from '../adapters/bentocache.js';
import { open as openCacheManager } from '../adapters/cache-manager.js';
import type { Adapter } from '../peer-cache.js';
import { Article, type Blog, Queries, type Read, SEED, Tag, User } from './blog.js';

const { DATABASE_URL: url, REDIS_URL = '' } = process.env;
const LIFETIME = 60_000;
const READS: Read[] = ['article', 'user', 'articlesOf', 'feed'];

export interface Contender {
  readonly blog: Blog;
  readonly queries: Queries;
}

async function connect(cache?: DataSourceOptions['cache']): Promise<DataSource> {
  const entities = [User, Tag, Article];
  const dataSource = await new DataSource({
    type: 'postgres',
    url,
    entities,
    synchronize: true,
    cache,
  }).initialize();
  await dataSource.query(SEED);
  return dataSource;
}

const blogOf = (read: (name: Read) => unknown) =>
  Object.fromEntries(READS.map((name) => [name, read(name)])) as unknown as Blog;
const query = (queries: Queries, read: Read, key: unknown) => queries[read](key as never);

async function startPreheat(
  dataSource: DataSource,
  providers: Provider[],
  queries?: PreheatOptions['queries'],
) {
  @Module({
    imports: [PreheatModule.forRoot({ dataSource, redis: REDIS_URL, install: true, queries })],
    providers,
  })
  class BlogModule {}
  return NestFactory.createApplicationContext(BlogModule, { logger: ['warn', 'error'] });
}

async function cachedQueries(options: PreheatOptions['queries']): Promise<Contender> {
  const queries = new Queries(await connect());
  await startPreheat(queries.dataSource, [], options);
  return { blog: queries, queries };
}

async function cachedMethods(options: { ttl?: string }): Promise<Contender> {
  const queries = new Queries(await connect());
  class CachedBlog implements Blog {
    @CachedMethod(options) article(slug: string) {
      return queries.article(slug);
    }
    @CachedMethod(options) user(id: number) {
      return queries.user(id);
    }
    @CachedMethod(options) articlesOf(authorId: number) {
      return queries.articlesOf(authorId);
    }
    @CachedMethod(options) feed(page: number) {
      return queries.feed(page);
    }
  }
  return { blog: (await startPreheat(queries.dataSource, [CachedBlog])).get(CachedBlog), queries };
}

type Declaration = Partial<CacheOptions> & {
  link?: (slug: unknown, value: unknown, context: LoadContext) => void;
};

/** Cache classes that depend on what they declare, and on nothing else. */
async function declared(declarations: Record<Read, Declaration>): Promise<Contender> {
  const queries = new Queries(await connect());
  const types = READS.map((read) => {
    const { link, ...options } = declarations[read];
    @Cached({
      name: read,
      key: read === 'article' ? 'text' : 'integer',
      batchSize: 1,
      exact: true,
      ...options,
    })
    class BlogCache extends Cache<unknown, unknown> {
      override async load([key]: readonly unknown[], context: LoadContext) {
        const value = await query(queries, read, key);
        link?.(key, value, context);
        return new Map([[key, value]]);
      }
    }
    return { provide: read, useClass: BlogCache };
  });
  const app = await startPreheat(queries.dataSource, types);
  const reader = (cache: Cache<unknown, unknown>) => (key: unknown) => cache.get(key);
  return { blog: blogOf((read) => reader(app.get(read))), queries };
}

const FEED = { joins: [Article, User] };

const handWritten = () =>
  declared({
    article: {
      watch: { entity: Article, by: 'slug' },
      joins: [User, Tag, { entity: 'article_tags', by: 'articlesId' }],
      link(slug, value, { dependsOn }) {
        const { id, authorId, tags } = value as Article;
        dependsOn(slug, User, authorId);
        dependsOn(slug, 'article_tags', id);
        for (const tag of tags) dependsOn(slug, Tag, tag.id);
      },
    },
    user: { watch: User },
    articlesOf: { watch: { entity: Article, by: 'authorId' } },
    feed: FEED,
  });

const wholeTables = () =>
  declared({
    article: { joins: [Article, User, Tag, 'article_tags'] },
    user: { joins: [User] },
    articlesOf: { joins: [Article] },
    feed: FEED,
  });

/** The peers' adapters speak of text, but their memory levels hold any value as it is. */
async function peer(open: Adapter): Promise<Contender> {
  const queries = new Queries(await connect());
  const readers = new Map<Read, unknown>();
  for (const read of READS) {
    const one = (key: string) => query(queries, read, read === 'article' ? key : Number(key));
    const source = { one } as unknown as Parameters<Adapter>[0]['source'];
    const cache = await open({
      name: read,
      source,
      redisUrl: REDIS_URL,
      maxItems: 100_000,
      ttlMs: LIFETIME,
      rereadsFromRedis: false,
    });
    readers.set(read, (key: unknown) => cache.get(String(key)));
  }
  return { blog: blogOf((read) => readers.get(read)), queries };
}

async function queryCache(): Promise<Contender> {
  class CachedQueries extends Queries {
    protected override begin(read: Read, key: string | number) {
      return { cache: { id: `${read} ${key}`, milliseconds: LIFETIME } };
    }
  }
  const { hostname: host, port } = new URL(REDIS_URL);
  const queries = new CachedQueries(
    await connect({ type: 'ioredis', options: { host, port: Number(port) } }),
  );
  const cache = queries.dataSource.queryResultCache as NonNullable<DataSource['queryResultCache']>;
  const store = cache.storeInCache.bind(cache);
  cache.storeInCache = (options, ...rest) => {
    const { identifier = '' } = options;
    // A read with relations stores the ids of its page as well.
    if (!identifier.endsWith('-pagination')) queries.misses[identifier.split(' ')[0] as Read]++;
    return store(options, ...rest);
  };
  return { blog: queries, queries };
}

/** The same Nest application, less the library. */
async function withoutLibrary(): Promise<Contender> {
  const queries = new Queries(await connect());
  @Module({})
  class BlogModule {}
  await NestFactory.createApplicationContext(BlogModule, { logger: ['warn', 'error'] });
  return { blog: queries, queries };
}

export const CONTENDERS: Record<string, () => Promise<Contender>> = {
  preheat: () => cachedMethods({ ttl: '10m' }),
  'bare methods': () => cachedMethods({}),
  'exact queries': () => cachedQueries(true),
  'bounded queries': () => cachedQueries({ maxStaleness: '100ms' }),
  'hand-written': handWritten,
  'whole tables': wholeTables,
  bentocache: () => peer(openBentoCache),
  'cache-manager': () => peer(openCacheManager),
  'TypeORM cache': queryCache,
  'no-cache': withoutLibrary,
};
