import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { AdminDatabase } from '../database/admin-database.js';

const MOST_CHOICES = 50;

/** Each row's id, and the name by which an operator knows it. A category's has its parent's in it. */
export const NAMED = {
  categoryId: `SELECT c.id, concat_ws(' › ', parent.name, c.name) AS name
    FROM categories c LEFT JOIN categories parent ON parent.id = c.parent_id`,
  shopId: 'SELECT id, name FROM shops',
};

export const choicesQuerySchema = z.strictObject({
  by: z.enum(['categoryId', 'shopId']),
  q: z
    .string()
    .regex(/^[^\0]*$/, 'must not contain NUL')
    .max(200)
    .default('')
    .describe('A part of the name, or the id.'),
});
export const choiceSchema = z.object({ id: z.string(), name: z.string() });

export type ChoicesQuery = z.output<typeof choicesQuerySchema>;
export type Choice = z.output<typeof choiceSchema>;

/** The categories and shops that a warm-up can name, those with no published product too. */
@Injectable()
export class WarmupChoices {
  constructor(private readonly database: AdminDatabase) {}

  /** Shortest first, so that an exact name is never crowded out. */
  find({ by, q }: ChoicesQuery): Promise<Choice[]> {
    const sql = `
      SELECT id::text, name FROM (${NAMED[by]}) named WHERE id::text = $1 OR strpos(lower(name), lower($1)) > 0
      ORDER BY id::text = $1 DESC, length(name), name LIMIT ${MOST_CHOICES}`;
    return this.database.read((manager) => manager.query<Choice[]>(sql, [q]));
  }
}
