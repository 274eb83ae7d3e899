import { relations } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { boolean, integer, pgTable, text } from 'drizzle-orm/pg-core';
import type pg from 'pg';

export const authors = pgTable('authors', {
  id: integer().primaryKey(),
  email: text().notNull().unique(),
  name: text().notNull(),
});

export const articles = pgTable('articles', {
  id: integer().primaryKey(),
  authorId: integer('author_id').notNull(),
  slug: text().notNull().unique(),
  title: text().notNull(),
  published: boolean().notNull().default(true),
});

const schema = {
  authors,
  articles,
  ofAuthors: relations(authors, ({ many }) => ({ articles: many(articles) })),
  ofArticles: relations(articles, ({ one }) => ({
    author: one(authors, { fields: [articles.authorId], references: [authors.id] }),
  })),
};

export const drizzleOn = (pool: pg.Pool) => drizzle(pool, { schema });
