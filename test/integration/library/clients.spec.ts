import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import type { Type } from '@nestjs/common';
import { inArray } from 'drizzle-orm';
import pg from 'pg';
import { Cache, Cached, type CacheOptions, Freshness, type LoadContext } from 'nestjs-preheat';
import { BLOG_ROWS, BLOG_TABLES } from '../../support/clients/blog.js';
import { articles, drizzleOn } from '../../support/clients/drizzle.js';
import { kyselyOn } from '../../support/clients/kysely.js';
import { prismaOn } from '../../support/clients/prisma.js';
import { createDatabase, type TestDatabase } from '../../support/index.js';
import { cleanUpLater } from './fleet.js';
import { cacheOf, start } from './own-app.js';

let database: TestDatabase;
beforeAll(async () => void (database = await createDatabase()));
afterAll(() => database.drop());

const poolOn = () => {
  const pool = new pg.Pool({ connectionString: database.url }).on('error', () => {});
  cleanUpLater(() => pool.end());
  return pool;
};

/** The blog's tables, `sql`, and one instance that has only a pool. */
async function appOf(caches: Type[], { pool = poolOn(), sql = '' } = {}) {
  await database.query(`DROP SCHEMA IF EXISTS preheat, public, "Back Office" CASCADE; CREATE SCHEMA public;
    CREATE SCHEMA "Back Office"; ${BLOG_TABLES} ${BLOG_ROWS} ${sql}`);
  const app = await start(caches, { pool, install: true });
  const commit = async (statement: string) => {
    await database.query(statement);
    await app.get(Freshness).catchUp();
  };
  return { app, commit };
}

async function cacheWith(options: Partial<CacheOptions>, sql = '') {
  const Things = cacheOf(options);
  const { app, commit } = await appOf([Things], { sql });
  return { cache: app.get(Things), commit };
}

interface Byline {
  slug: string;
  title: string;
  author: { id: number; name: string };
}

const CLIENTS: Record<string, (pool: pg.Pool) => (slugs: string[]) => Promise<Byline[]>> = {
  pg: (pool) => async (slugs) => {
    const sql = `SELECT slug, title, to_json(authors) AS author
      FROM articles JOIN authors ON authors.id = author_id WHERE slug = ANY($1)`;
    return (await pool.query<Byline>(sql, [slugs])).rows;
  },
  Drizzle: (pool) => (slugs) =>
    drizzleOn(pool).query.articles.findMany({ where: inArray(articles.slug, slugs), with: { author: true } }),
  Kysely: (pool) => async (slugs) => {
    const rows = await kyselyOn(pool)
      .selectFrom('articles')
      .innerJoin('authors', 'authors.id', 'articles.author_id')
      .select(['slug', 'title', 'authors.id', 'name'])
      .where('slug', 'in', slugs)
      .execute();
    return rows.map(({ slug, title, ...author }) => ({ slug, title, author }));
  },
  Prisma: (pool) => {
    const prisma = prismaOn(pool);
    return (slugs) => prisma.article.findMany({ where: { slug: { in: slugs } }, include: { author: true } });
  },
};

it.each(Object.keys(CLIENTS))('keeps a loader that uses %s fresh, row by row', async (client) => {
  const pool = poolOn();
  const find = CLIENTS[client]!(pool);
  @Cached({ name: 'byline', watch: { table: 'articles', by: 'slug' }, joins: ['authors'] })
  class Bylines extends Cache<string, string> {
    override async load(slugs: readonly string[], { dependsOn }: LoadContext<string>) {
      const rows = await find([...slugs]);
      for (const { slug, author } of rows) dependsOn(slug, 'authors', author.id);
      return new Map(rows.map(({ slug, title, author }) => [slug, `${title} by ${author.name}`]));
    }
  }
  const { app, commit } = await appOf([Bylines], { pool });
  const bylines = app.get(Bylines);
  expect(await bylines.getMany(['tea', 'cocoa', 'mate'])).toEqual(['Tea by Ann', 'Cocoa by Bob', undefined]);

  await commit(
    `UPDATE authors SET name = 'Anne' WHERE id = 1; INSERT INTO articles VALUES (4, 1, 'mate', 'Mate')`,
  );

  expect(await bylines.readMany(['tea', 'cocoa', 'mate'])).toMatchObject([
    { value: 'Tea by Anne', source: 'database' },
    { value: 'Cocoa by Bob', source: 'memory' },
    { value: 'Mate by Anne', source: 'database' },
  ]);
});

it("invalidates when a client's transaction commits, and not if it rolls back", async () => {
  let loads = 0;
  @Cached({ name: 'counter', key: 'integer' })
  class Counter extends Cache<number, number> {
    override async load() {
      return new Map([[1, ++loads]]);
    }
  }
  const { app } = await appOf([Counter]);
  const [counter, client] = [app.get(Counter), await database.connect()];
  cleanUpLater(() => client.end());
  const afterTransaction = async (ending: string) => {
    await client.query('BEGIN');
    await counter.invalidate(1, { client });
    await client.query(ending);
    await app.get(Freshness).catchUp();
    return counter.get(1);
  };

  expect([
    await counter.get(1),
    await afterTransaction('ROLLBACK'),
    await afterTransaction('COMMIT'),
  ]).toEqual([1, 1, 2]);
});

describe('the default loader of a table', () => {
  it.each(['event', 'version'] as const)('goes by the primary key, under the policy %s', async (policy) => {
    const { cache, commit } = await cacheWith({ watch: 'authors', policy, warmup: { blocking: 10 } });
    expect(await cache.read('2')).toMatchObject({ source: 'memory', value: { id: 2, name: 'Bob' } });
    await expect(cache.get(2 ** 40)).rejects.toThrow('is not a whole number');
    expect(await cache.get(3)).toBeUndefined();

    await commit(
      `UPDATE authors SET name = 'Rob' WHERE id = 2; INSERT INTO authors VALUES (3, 'c@example.com', 'Cy')`,
    );

    expect(await cache.getMany([2, 3])).toEqual([
      { id: 2, email: 'bob@example.com', name: 'Rob' },
      { id: 3, email: 'c@example.com', name: 'Cy' },
    ]);
  });

  it('gives only the rows and the columns that are watched', async () => {
    const Listed = cacheOf({ name: 'listed', watch: { table: 'articles', columns: ['title'] } });
    const Published = cacheOf({
      name: 'published',
      watch: { table: 'articles', by: 'slug', ignore: ['title', 'author_id'], visible: { published: true } },
    });
    const { app, commit } = await appOf([Listed, Published]);
    expect(await app.get(Listed).get(1)).toEqual({ id: 1, title: 'Tea' });
    expect(await app.get(Published).get('tea')).toEqual({ id: 1, slug: 'tea', published: true });

    await commit('UPDATE articles SET published = false, id = 9 WHERE id = 1');

    expect([await app.get(Listed).get(1), await app.get(Published).get('tea')]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('takes the types of a composite key from Postgres, through domains, enums and citext', async () => {
    const { cache, commit } = await cacheWith(
      { watch: 'Back Office.Price List' },
      `CREATE EXTENSION citext; CREATE TYPE size AS ENUM ('S', 'M'); CREATE DOMAIN year AS smallint CHECK (VALUE > 2000);
       CREATE TABLE "Back Office"."Price List" (
         "Code" citext, size size, year year, shop varchar(3), price int, PRIMARY KEY ("Code", size, year, shop));
       INSERT INTO "Back Office"."Price List" VALUES ('Tee', 'M', 2027, 'abc', 10)`,
    );
    const key = { Code: 'TEE', size: 'M', year: 2027, shop: 'abc' };
    const strangers = [{ size: 'XL' }, { year: 1999 }, { shop: 'abcd' }].map((part) => ({ ...key, ...part }));
    expect(await cache.getMany([key, ...strangers])).toMatchObject([
      { price: 10 },
      undefined,
      undefined,
      undefined,
    ]);

    await commit('UPDATE "Back Office"."Price List" SET price = 12');

    expect(await cache.get(key)).toMatchObject({ Code: 'Tee', price: 12 });
  });

  it('counts a unique index on an expression of the column as unique', async () => {
    const sql = 'CREATE UNIQUE INDEX ON authors (lower(name))';
    const { cache } = await cacheWith({ watch: { table: 'authors', by: 'name' } }, sql);

    expect(await cache.getMany(['Ann', 'ann'])).toMatchObject([{ id: 1 }, undefined]);
  });
});

it.each<[object, string]>([
  [{ watch: 'Authors' }, 'The table Authors is watched, but Postgres does not have it'],
  [
    { watch: { table: 'articles', by: 'authorId' } },
    'has no column "authorId" to watch. It has: id, author_id',
  ],
  [{ watch: { table: 'articles', by: 'author_id' } }, 'needs a load() method'],
  [{ watch: { table: 'articles', by: 'published' } }, 'articles.published is boolean, which cannot be part'],
  [{ watch: 'log' }, 'log has no primary key'],
  [{ watch: class User {} }, 'User is watched as an entity, but there is no TypeORM DataSource'],
])('refuses to boot with %j', async (options, message) => {
  await expect(cacheWith(options, 'CREATE TABLE log (line text)')).rejects.toThrow(message);
});

it('refuses a single client in place of a pool, and tells a loader that it has no manager', async () => {
  @Cached({ name: 'author', watch: 'authors' })
  class Authors extends Cache<number, string> {
    override load(_: readonly number[], { manager }: LoadContext<number>) {
      return manager.query('SELECT 1');
    }
  }
  await expect(start([], { pool: new pg.Client() as never })).rejects.toThrow('pool: must be a Pool');

  const { app } = await appOf([Authors]);

  await expect(app.get(Authors).get(1)).rejects.toThrow(
    "Use the context's `query`, or inject your own client",
  );
});
