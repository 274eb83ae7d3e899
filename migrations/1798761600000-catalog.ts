import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLES = ['shops', 'categories', 'products', 'product_variants', 'reviews'];

/** Other systems insert rows with ids of their own, so the default id steps over any that is taken. */
const generatedIds = (table: string) => `
  CREATE SEQUENCE ${table}_id_seq OWNED BY ${table}.id;

  CREATE FUNCTION next_${table}_id() RETURNS bigint
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  DECLARE
    candidate bigint := nextval('${table}_id_seq');
  BEGIN
    WHILE EXISTS (SELECT FROM ${table} WHERE id = candidate) LOOP
      PERFORM pg_advisory_xact_lock(hashtext('${table}_id_seq'));
      PERFORM setval('${table}_id_seq', max(id)) FROM ${table}
        WHERE id < 1::bigint << 62 -- one id near the end of the range must not use up the sequence
        HAVING max(id) > (SELECT last_value FROM ${table}_id_seq);
      candidate := nextval('${table}_id_seq');
    END LOOP;
    RETURN candidate;
  END $$;

  ALTER TABLE ${table} ALTER id SET DEFAULT next_${table}_id();`;

export class Catalog1798761600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE shops (
        id bigint PRIMARY KEY,
        name text NOT NULL,
        level smallint,
        good_comment_rate numeric CHECK (good_comment_rate BETWEEN 0 AND 1),
        is_default boolean NOT NULL DEFAULT false, -- takes the imports that name no shop
        is_sample boolean NOT NULL DEFAULT false -- the first real import removes the sample
      );

      CREATE TABLE categories (
        id bigint PRIMARY KEY,
        name text NOT NULL,
        parent_id bigint REFERENCES categories ON DELETE SET NULL,
        is_sample boolean NOT NULL DEFAULT false
      );
      CREATE INDEX categories_by_parent ON categories (parent_id);

      CREATE TABLE products (
        id bigint PRIMARY KEY,
        shop_id bigint NOT NULL REFERENCES shops,
        category_id bigint REFERENCES categories ON DELETE SET NULL,
        handle text,
        source_id text, -- with handle and sku, how an import knows the product again
        sku text,
        name text NOT NULL,
        description text,
        price numeric NOT NULL,
        compare_at_price numeric,
        currency text DEFAULT 'USD',
        stock integer,
        pictures text[] DEFAULT '{}',
        specification jsonb DEFAULT '{}',
        service text,
        color text,
        size text,
        popularity bigint DEFAULT 0,
        published boolean NOT NULL DEFAULT true,
        is_sample boolean NOT NULL DEFAULT false,
        UNIQUE (shop_id, handle)
      );
      CREATE INDEX products_by_category ON products (category_id, id) WHERE published;
      CREATE INDEX products_by_popularity ON products (popularity DESC NULLS LAST, id) WHERE published;

      CREATE TABLE product_variants (
        id bigint PRIMARY KEY,
        product_id bigint NOT NULL REFERENCES products ON DELETE CASCADE,
        sku text,
        options jsonb DEFAULT '{}',
        price numeric NOT NULL,
        compare_at_price numeric,
        stock integer,
        picture text
      );
      CREATE INDEX product_variants_by_product ON product_variants (product_id, id);

      CREATE TABLE reviews (
        id bigint PRIMARY KEY,
        product_id bigint NOT NULL REFERENCES products ON DELETE CASCADE,
        rating smallint NOT NULL,
        body text,
        created_at timestamptz NOT NULL DEFAULT now()
      );
      CREATE INDEX reviews_by_product ON reviews (product_id, created_at DESC, id DESC);

      ${TABLES.map(generatedIds).join('\n')}
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE ${TABLES.join(', ')};
      DROP FUNCTION ${TABLES.map((table) => `next_${table}_id`).join(', ')};
    `);
  }
}
