import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Imports and the admin routes used to leave `options` null. It gets what the variants name, in their order. */
export class FillOptions1798761601200 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      WITH each_value AS (
        SELECT product_id, name, value, min(ARRAY[v.id, place]) AS first
        FROM product_variants v,
          jsonb_each_text(CASE WHEN jsonb_typeof(v.options) = 'object' THEN v.options END)
            WITH ORDINALITY named(name, value, place)
        WHERE value <> '' GROUP BY product_id, name, value
      ), each_option AS (
        SELECT product_id, jsonb_build_object('name', name, 'values', jsonb_agg(value ORDER BY first)) AS option,
          min(first) AS first
        FROM each_value GROUP BY product_id, name
      )
      UPDATE products p SET options = named.options
      FROM (SELECT product_id, jsonb_agg(option ORDER BY first) AS options FROM each_option GROUP BY 1) named
      WHERE p.id = named.product_id AND p.options IS NULL`);
  }

  /** Earlier releases read the filled column as well. */
  async down(): Promise<void> {}
}
