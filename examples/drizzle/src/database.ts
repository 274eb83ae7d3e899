import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import pg from 'pg';

export const notes = pgTable('notes', {
  id: integer().primaryKey(),
  topic: text().notNull(),
  body: text().notNull(),
});

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without a listener, a restart of Postgres would end the process.
pool.on('error', (error) => console.warn(error.message));

export const db = drizzle(pool);
