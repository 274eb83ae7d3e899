import { beforeAll, describe, expect, it } from '@jest/globals';
import { eq } from 'drizzle-orm';
import knex from 'knex';
import pg from 'pg';
import { DataTypes, Sequelize } from 'sequelize';
import { DataSource } from 'typeorm';
import { preheatHook, uncached } from 'nestjs-preheat';
import { articles, drizzleOn } from '../../support/clients/drizzle.js';
import { kyselyOn } from '../../support/clients/kysely.js';
import { MikroArticle, mikroOrmOn } from '../../support/clients/mikro-orm.js';
import { prismaOn } from '../../support/clients/prisma.js';
import { startPgBouncer } from '../../support/index.js';
import { cached, methodApps } from '../methods/app.js';
import { Article, BLOG_ENTITIES, TAGGED_BLOG } from '../methods/blog-entities.js';

const { start, database, newPool, closeLater, warnings } = methodApps(TAGGED_BLOG);

type Found = PromiseLike<{ title: string } | null | undefined>;

interface Client {
  read: () => Found;
  /** Gives the article this title in a transaction, and reads it there. */
  rename: (title: string) => Found;
}

const where = { slug: 'tea' };

const CLIENTS: Record<string, (pool: pg.Pool, dataSource: DataSource) => Client | Promise<Client>> = {
  TypeORM(_, dataSource) {
    const read = (manager = dataSource.manager) =>
      manager.findOne(Article, { where, relations: { author: true, tags: true } });
    return {
      read,
      rename: (title) =>
        dataSource.transaction((manager) =>
          manager.update(Article, where, { title }).then(() => read(manager)),
        ),
    };
  },
  Prisma(pool) {
    const prisma = prismaOn(pool);
    const read = (on = prisma) => on.article.findUnique({ where, include: { author: true } });
    const rename = (title: string) => (on: typeof prisma) =>
      on.article.update({ where, data: { title } }).then(() => read(on));
    return {
      read,
      rename: (title) => prisma.$transaction(rename(title), { maxWait: 30_000, timeout: 30_000 }),
    };
  },
  Drizzle(pool) {
    const db = drizzleOn(pool);
    const isTea = eq(articles.slug, 'tea');
    const read = (on: Pick<typeof db, 'query'> = db) =>
      on.query.articles.findFirst({ where: isTea, with: { author: true } });
    return {
      read,
      rename: (title) =>
        db.transaction((on) =>
          on
            .update(articles)
            .set({ title })
            .where(isTea)
            .then(() => read(on)),
        ),
    };
  },
  Kysely(pool) {
    const db = kyselyOn(pool);
    const read = (on = db) =>
      on.selectFrom('articles').selectAll().where('slug', '=', 'tea').executeTakeFirst();
    return {
      read,
      rename: (title) =>
        db.transaction().execute(async (on) => {
          await on.updateTable('articles').set({ title }).where('slug', '=', 'tea').execute();
          return read(on);
        }),
    };
  },
  async MikroORM(pool) {
    const orm = await mikroOrmOn(pool);
    closeLater(() => orm.close());
    const read = (em = orm.em.fork()) => em.findOne(MikroArticle, where);
    return {
      read,
      rename: (title) =>
        orm.em
          .fork()
          .transactional((em) => em.nativeUpdate(MikroArticle, where, { title }).then(() => read(em))),
    };
  },
  pg(pool) {
    const read = async (on: Pick<pg.Pool, 'query'> = pool) =>
      (await on.query('SELECT * FROM articles WHERE slug = $1', ['tea'])).rows[0];
    return {
      read,
      async rename(title) {
        const client = await pool.connect();
        await client.query('BEGIN');
        await client.query("UPDATE articles SET title = $1 WHERE slug = 'tea'", [title]);
        return read(client).finally(() => client.query('COMMIT').then(() => client.release()));
      },
    };
  },
  Knex(pool) {
    const connection = pool.options.connectionString;
    const db = knex({ client: 'pg', connection, pool: { afterCreate: preheatHook(pool) } });
    closeLater(() => db.destroy());
    const read = (on = db) => on('articles').where(where).first();
    return {
      read,
      rename: (title) =>
        db.transaction((on) =>
          on('articles')
            .where(where)
            .update({ title })
            .then(() => read(on)),
        ),
    };
  },
  Sequelize(pool) {
    const hooks = { afterConnect: preheatHook(pool) };
    const sequelize = new Sequelize(pool.options.connectionString!, { hooks, logging: false });
    closeLater(() => sequelize.close());
    const model = sequelize.define(
      'article',
      { slug: DataTypes.TEXT, title: DataTypes.TEXT },
      { timestamps: false },
    );
    const read = async (options = {}) => (await model.findOne({ where, ...options }))?.get();
    return {
      read,
      rename: (title) =>
        sequelize.transaction((transaction) =>
          model.update({ title }, { where, transaction }).then(() => read({ transaction })),
        ),
    };
  },
};

async function pooledUrl() {
  const pooler = await startPgBouncer(database().url);
  closeLater(() => pooler.stop());
  return pooler.url;
}

describe.each<[string, () => string | Promise<string>]>([
  ['exact queries', () => database().url],
  ['exact queries behind PgBouncer', pooledUrl],
])('%s', (_, urlOf) => {
  let dataSource: DataSource;
  let pool: pg.Pool;
  beforeAll(async () => {
    const url = await urlOf();
    dataSource = await new DataSource({ type: 'postgres', url, entities: BLOG_ENTITIES }).initialize();
    closeLater(() => dataSource.destroy());
    await start([], { dataSource, queries: true });
    ({ pool } = await start([], { pool: newPool({ connectionString: url }), queries: true }));
  });

  it.each(Object.keys(CLIENTS))('answer %s from memory, and never with an old row', async (name) => {
    const { read, rename } = await CLIENTS[name]!(pool, dataSource);
    const fromPostgres = await uncached(() => read());
    expect(await cached(() => read())).toStrictEqual(fromPostgres);

    await database().query("UPDATE articles SET title = 'By SQL' WHERE slug = 'tea'");
    expect(await read()).toMatchObject({ title: 'By SQL' });

    await cached(() => read());
    expect([await rename(name), await read()]).toMatchObject([{ title: name }, { title: name }]);
    expect(warnings).toEqual([]);
  });
});
