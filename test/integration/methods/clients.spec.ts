import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import DataLoader from 'dataloader';
import { eq } from 'drizzle-orm';
import { jsonObjectFrom } from 'kysely/helpers/postgres';
import pg from 'pg';
import { DataSource, LessThan } from 'typeorm';
import { CachedMethod } from 'nestjs-preheat';
import { articles, drizzleOn } from '../../support/clients/drizzle.js';
import { kyselyOn } from '../../support/clients/kysely.js';
import { prismaOn } from '../../support/clients/prisma.js';
import { type App, cached, methodApps, untilKept } from './app.js';
import { Article, Author, BLOG_ENTITIES, TAGGED_BLOG } from './blog-entities.js';

const { start, commit, warnings, database, closeLater, newPool } = methodApps(TAGGED_BLOG);

let dataSource: DataSource;
let otherPool: pg.Pool;

@Injectable()
class Blog {
  readonly pool = Reflect.get(dataSource.driver, 'master') as pg.Pool;
  readonly prismaClient = prismaOn(this.pool);
  private readonly drizzleDb = drizzleOn(this.pool);
  private readonly kyselyDb = kyselyOn(this.pool);
  private readonly sharedLoader = this.authorLoader();
  private memo: Promise<pg.QueryResult> | undefined;
  private readonly ready = Promise.resolve();

  @CachedMethod({ ttl: '10m' })
  typeorm(slug: string) {
    return dataSource
      .getRepository(Article)
      .findOne({ where: { slug }, relations: { author: true, tags: true } });
  }

  @CachedMethod({ ttl: '10m' })
  drizzle(slug: string) {
    return this.drizzleDb.query.articles.findFirst({
      where: eq(articles.slug, slug),
      with: { author: true },
    });
  }

  @CachedMethod({ ttl: '10m' })
  kysely(slug: string) {
    return this.kyselyDb
      .selectFrom('articles')
      .select((query) => [
        'title',
        jsonObjectFrom(
          query.selectFrom('authors').select('name').whereRef('authors.id', '=', 'articles.author_id'),
        ).as('author'),
      ])
      .where('slug', '=', slug)
      .executeTakeFirst();
  }

  @CachedMethod({ ttl: '10m' })
  prisma(slug: string): Promise<{ author: Author } | null> {
    return this.prismaClient.article.findUnique({ where: { slug }, include: { author: true } });
  }

  @CachedMethod({ ttl: '10m' })
  prismaAuthor(id: number): Promise<Author | null> {
    return this.prismaClient.author.findUnique({ where: { id } });
  }

  @CachedMethod()
  drizzleSlugs() {
    return this.drizzleDb.select({ slug: articles.slug }).from(articles);
  }

  @CachedMethod()
  prismaArticle(slug: string) {
    return this.prismaClient.article.findUnique({ where: { slug } });
  }

  @CachedMethod({ ttl: '10m' })
  async inTransaction(id: number) {
    await this.ready;
    return dataSource.transaction('REPEATABLE READ', (manager) => manager.findOneBy(Author, { id }));
  }

  @CachedMethod({ ttl: '10m' })
  async throughLoader(id: number, isShared: boolean) {
    const { rows } = await this.pool.query('SELECT author_id FROM articles WHERE id = $1', [id]);
    return (isShared ? this.sharedLoader : this.authorLoader()).load(rows[0]?.author_id ?? 99);
  }

  @CachedMethod({ ttl: '10m' })
  async memoized(id: number) {
    await this.pool.query('SELECT FROM articles WHERE id = $1', [id]);
    return (await (this.memo ??= this.pool.query('SELECT name FROM tags WHERE id = 1'))).rows;
  }

  @CachedMethod({ ttl: '10m' })
  async partlyElsewhere(id: number) {
    await this.pool.query('SELECT FROM articles WHERE id = $1', [id]);
    return (await otherPool.query('SELECT name FROM authors WHERE id = $1', [id])).rows;
  }

  @CachedMethod({ ttl: '10m' })
  async partlyOverHttp(url: string) {
    await this.pool.query('SELECT FROM articles WHERE id = 1');
    return (await fetch(url)).text();
  }

  @CachedMethod({ ttl: '10m' })
  find(where: object) {
    return dataSource.getRepository(Author).findBy(where);
  }

  private authorLoader() {
    return new DataLoader(async (ids: readonly number[]) => {
      const { rows } = await this.pool.query<Author>('SELECT * FROM authors WHERE id = ANY($1)', [ids]);
      return ids.map((id) => rows.find((row) => row.id === id));
    });
  }
}

let app: App;
let blog: Blog;
beforeAll(async () => {
  dataSource = await new DataSource({
    type: 'postgres',
    url: database().url,
    entities: BLOG_ENTITIES,
  }).initialize();
  closeLater(() => dataSource.destroy());
  otherPool = newPool();
  app = await start([Blog], { dataSource, database: { timeout: '30s' } });
  blog = app.get(Blog);
  await blog.typeorm('cocoa');
});
beforeEach(() => void warnings.splice(0));

describe.each(['typeorm', 'drizzle', 'kysely', 'prisma'] as const)('through %s', (client) => {
  const name = `Blog.${client}`;

  it('depends on the rows of a lookup by key alone, through its joins', async () => {
    await blog[client]('tea');

    expect(warnings).toEqual([]);
    const tags = client === 'typeorm' ? ['article_tags.article_id: 1', 'tags.id: 1,2'] : [];
    expect(await app.dependencies(name, ['tea'])).toEqual(
      ['articles.slug: tea', 'authors.id: 1', ...tags].sort(),
    );
  });

  it('stays cached through other writes, and sees its own rows change', async () => {
    await blog[client]('tea');
    await untilKept();
    const loads = app.usage(name).misses;

    await commit(
      "UPDATE authors SET name = name || '!' WHERE id = 2; UPDATE articles SET title = 'Coffee!' WHERE id = 2",
    );
    await blog[client]('tea');
    await untilKept();
    expect(app.usage(name).misses).toBe(loads);

    await commit('UPDATE authors SET name = $1 WHERE id = 1', [client]);
    expect((await blog[client]('tea'))?.author?.name).toBe(client);
  });

  it('sees a row appear where it found none', async () => {
    expect(await blog[client](client)).toBeFalsy();

    await commit("INSERT INTO articles SELECT max(id) + 1, 2, $1, 'New' FROM articles", [client]);

    expect(await blog[client](client)).toMatchObject({ title: 'New' });
  });
});

it("keeps TypeORM's classes, and takes its operators as arguments", async () => {
  await commit('INSERT INTO article_tags VALUES (1, 3)');
  const [loaded, hit] = [await blog.typeorm('tea'), await blog.typeorm('tea')];

  expect(hit).toStrictEqual(loaded);
  expect(hit).toBeInstanceOf(Article);
  expect(hit?.author).toBeInstanceOf(Author);
  expect(hit?.tags).toHaveLength(3);
  expect(await blog.find({ id: LessThan(2) })).toHaveLength(1);
  expect(await blog.find({ id: LessThan(3) })).toHaveLength(2);
});

describe('a lazy query that a bare method returns', () => {
  it('can be built on, and is cached when it is awaited', async () => {
    expect(await cached(() => blog.drizzleSlugs().where(eq(articles.id, 3)))).toEqual([{ slug: 'cocoa' }]);
    expect(await cached(() => blog.prismaArticle('cocoa'))).toMatchObject({ id: 3 });
    expect(await blog.prismaArticle('cocoa').author()).toMatchObject({ id: 2 });
  });

  it("runs in the caller's transaction, and sees its writes", async () => {
    const { prismaClient } = blog;
    await cached(() => blog.prismaArticle('cocoa'));
    const rename = prismaClient.article.update({ where: { id: 3 }, data: { title: 'Chocolate' } });

    const [, article] = await prismaClient.$transaction([rename, blog.prismaArticle('cocoa')], {
      maxWait: 30_000,
      timeout: 30_000,
    });

    expect(article).toMatchObject({ title: 'Chocolate' });
  });

  it('counts as a call once it is awaited', async () => {
    const calls = () => {
      const { hits, misses, bypasses } = app.usage('Blog.drizzleSlugs');
      return hits + misses + bypasses;
    };
    await blog.drizzleSlugs();
    const before = calls();

    void blog.drizzleSlugs();
    await blog.drizzleSlugs();

    expect(calls()).toBe(before + 1);
  });
});

it('keeps nothing that was read in a transaction', async () => {
  await blog.inTransaction(2);

  expect(await app.dependencies('Blog.inTransaction', [2])).toBeUndefined();
});

describe('reads that have no SQL of their own', () => {
  it('keeps, of two lookups that Prisma merges, only the one whose statement it saw', async () => {
    const authors = await Promise.all([blog.prismaAuthor(1), blog.prismaAuthor(2)]);

    expect(authors).toMatchObject([{ id: 1 }, { id: 2 }]);
    expect(await app.dependencies('Blog.prismaAuthor', [1])).toEqual(['authors.id: 1,2']);
    expect(await app.dependencies('Blog.prismaAuthor', [2])).toBeUndefined();
  });

  it("caches nothing from a shared DataLoader's memory, not even that there is no row", async () => {
    for (const id of [1, 2, 98, 99]) await blog.throughLoader(id, true);

    expect(await app.dependencies('Blog.throughLoader', [2, true])).toBeUndefined();
    expect(await app.dependencies('Blog.throughLoader', [99, true])).toBeUndefined();
    expect(warnings).toEqual([expect.stringMatching(/fetched outside the call, as by a shared DataLoader/)]);
  });

  it('caches what a DataLoader of its own fetches', async () => {
    await blog.throughLoader(3, false);

    expect(await app.dependencies('Blog.throughLoader', [3, false])).toEqual([
      'articles.id: 3',
      'authors.id: 2',
    ]);
  });

  it('caches nothing from a memoized query', async () => {
    for (const id of [1, 2]) await blog.memoized(id);

    expect(await app.dependencies('Blog.memoized', [2])).toBeUndefined();
    expect(warnings).toEqual([expect.stringMatching(/fetched outside the call/)]);
  });

  it('caches nothing that comes partly from another pool', async () => {
    await otherPool.query('SELECT');
    await blog.partlyElsewhere(1);

    expect(await app.dependencies('Blog.partlyElsewhere', [1])).toBeUndefined();
    expect(warnings).toEqual([expect.stringMatching(/fetched outside the call/)]);
  });

  it('caches nothing that comes partly from another service', async () => {
    let requests = 0;
    const server = createServer((_, response) => response.end(String(++requests)));
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

    expect([await blog.partlyOverHttp(url), await blog.partlyOverHttp(url)]).toEqual(['1', '2']);
    await untilKept();
    expect(warnings).toEqual([expect.stringMatching(/calls another service/)]);
    server.close().closeAllConnections();
  });
});
