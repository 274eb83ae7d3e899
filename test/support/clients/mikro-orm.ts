import { EntitySchema, FlushMode, MikroORM } from '@mikro-orm/postgresql';
import type pg from 'pg';
import { preheatHook } from 'nestjs-preheat';

export class MikroArticle {
  id!: number;
  slug!: string;
  title!: string;
}

const articles = new EntitySchema({
  class: MikroArticle,
  tableName: 'articles',
  properties: { id: { type: 'integer', primary: true }, slug: { type: 'text' }, title: { type: 'text' } },
});

/** Version 6, which pools its own connections through Knex. */
export const mikroOrmOn = (pool: pg.Pool) =>
  MikroORM.init({
    clientUrl: pool.options.connectionString,
    entities: [articles],
    flushMode: FlushMode.COMMIT,
    pool: { afterCreate: preheatHook(pool) },
  });
