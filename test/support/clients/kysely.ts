import { type Generated, Kysely, PostgresDialect } from 'kysely';
import type pg from 'pg';

interface Blog {
  authors: { id: number; email: string; name: string };
  articles: { id: number; author_id: number; slug: string; title: string; published: Generated<boolean> };
}

export const kyselyOn = (pool: pg.Pool) => new Kysely<Blog>({ dialect: new PostgresDialect({ pool }) });
