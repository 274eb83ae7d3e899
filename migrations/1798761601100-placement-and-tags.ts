import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addIndexes, dropIndexes } from './indexes.js';

const INDEXES = {
  products_by_other_category: `products USING gin (other_category_ids) WITH (fastupdate = off)
    WHERE other_category_ids <> '{}'`,
};

/** What a foreign key would do, if an array could have one. Where the first category goes, the next takes its place. */
const LEAVE_CATEGORY = `
  CREATE FUNCTION leave_category() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  BEGIN
    UPDATE products p SET (category_id, other_category_ids) = (
      SELECT ids[1], nullif(ids[2:], '{}')
      FROM (
        SELECT array_agg(id ORDER BY place) AS ids
        FROM unnest(p.category_id || p.other_category_ids) WITH ORDINALITY given(id, place) JOIN categories USING (id)
        WHERE id <> OLD.id
      ) remaining)
    WHERE other_category_ids <> '{}' AND (category_id = OLD.id OR other_category_ids @> ARRAY[OLD.id]);
    RETURN OLD;
  END $$;
  CREATE TRIGGER leave_category BEFORE DELETE ON categories FOR EACH ROW EXECUTE FUNCTION leave_category()`;

/** Several categories for a product, products that only a search finds, and tags. No table is rewritten. */
export class PlacementAndTags1798761601100 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE products ADD other_category_ids bigint[], ADD search_only boolean NOT NULL DEFAULT false, ADD tags text[];
      ${LEAVE_CATEGORY}`);
    await addIndexes(runner, INDEXES);
  }

  async down(runner: QueryRunner): Promise<void> {
    await dropIndexes(runner, INDEXES);
    await runner.query(`
      DROP FUNCTION leave_category CASCADE;
      ALTER TABLE products DROP other_category_ids CASCADE, DROP search_only CASCADE, DROP tags CASCADE`);
  }
}
