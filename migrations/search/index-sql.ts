import { KEPT_PLANS, routineIn } from '../offers/triggers-sql.js';
import { unspaced } from './words-sql.js';

/**
 * What a search reads. A product's terms in `product_words` begin with a mark that says where they are from:
 *
 *   ^kettle   its name or a SKU                      +sage      a tag, an option or its specification
 *   =kettle   what its name says that it is          #c7, #s7   its categories and its shop
 *   enamel    its description
 *
 * Categories and shops are there by id, and a search looks their names up. So a new name rewrites no product.
 */
const tables = (trigrams: string) => `
  ALTER TABLE product_words ADD name_length integer;

  -- The words that have occurred with each mark, for a search to find the like of what was typed. Rows are only
  -- added, and may repeat, so that no writer waits for another.
  CREATE TABLE search_vocabulary (word text COLLATE "C" NOT NULL, mark text COLLATE "C" NOT NULL);
  ALTER TABLE search_vocabulary REPLICA IDENTITY FULL;
  CREATE INDEX vocabulary_by_word ON search_vocabulary (word, mark);
  CREATE INDEX vocabulary_by_ending ON search_vocabulary (reverse(word)) WHERE mark = '^';
  ${trigramIndexSql(trigrams)};

  -- The words in the names of categories and shops.
  CREATE TABLE owner_words (
    kind text COLLATE "C", id bigint, word text COLLATE "C", PRIMARY KEY (kind, id, word)
  );
  CREATE INDEX owners_by_word ON owner_words (word)`;

/** Those of the terms that the vocabulary lacks. Numbers and codes have no spelling, and would add a row for each product. */
const unrecorded = (terms: string) => `ARRAY(
  SELECT term FROM (SELECT DISTINCT term COLLATE "C" FROM (${terms}) given(term) OFFSET 0) terms(term)
  WHERE term !~ '[0-9]'
    AND NOT EXISTS (SELECT FROM search_vocabulary WHERE word = substr(term, 2) AND mark = left(term, 1) OFFSET 0))`;

const addToVocabulary = (terms: string, isUnicode: boolean) => `
  INSERT INTO search_vocabulary SELECT substr(term, 2), left(term, 1) FROM unnest(${terms}) term
  WHERE length(term) <= 41 AND term !~ '${unspaced(isUnicode)}'`;

/** T-Shirt, Men's and CB-778 are also typed as one word. */
const titleWords = (title: string) =>
  `search_words(${title} || ' ' || regexp_replace(${title} COLLATE "C", '[-./_'']|’|‐|‑', '', 'g'))`;

/** A name says what the thing is just before its details: Wooden Spoon 20 cm, Gift Set with a Spoon. */
const DETAILS = String.raw`(?: (?:with|for|of|in|by|from|including|[-+/]|–|—) | [0-9]|[,:;(|]|（|，).*`;
const KIND = `reverse(split_part(reverse(
  array_to_string(search_words(regexp_replace(name, '${DETAILS}', '', 'i')), ' ')), ' ', 1))`;

/** The texts and numbers in a JSON value, without its keys. */
const valuesIn = (json: string) => String.raw`regexp_replace(
  jsonb_path_query_array(${json}, 'strict $.** ? (@.type() == "string" || @.type() == "number")')::text COLLATE "C",
  '\\(?:u....|.)', ' ', 'g')`;

const marked = (mark: string, words: string) =>
  `string_to_array('${mark}' || nullif(array_to_string(${words}, ' ${mark}'), ''), ' ')`;

/** With a name and a description, no more than a `tsvector` holds. */
const MAX_LABEL_CHARACTERS = 10_000;

const TEXTS = `
  SELECT p.id, p.name COLLATE "C" AS name, p.description, p.shop_id, p.category_id || p.other_category_ids AS category_ids,
    concat_ws(' ', p.name, p.sku, variants.skus) AS title,
    left(concat_ws(' ', array_to_string(p.tags, ' '), p.color, p.size,
      ${valuesIn(`jsonb_build_array(p.specification, jsonb_path_query_array(p.options, '$.values'), variants.options)`)}
    ), ${MAX_LABEL_CHARACTERS}) AS labels
  FROM products p, LATERAL (
    SELECT string_agg(sku, ' ') AS skus, jsonb_agg(options) AS options FROM product_variants WHERE product_id = p.id
  ) variants
  WHERE p.id = ANY(ids) OFFSET 0`;

/** The body of `refresh_words(ids)`. */
const refreshWords = (isUnicode: boolean) => `
  DECLARE
    found_products integer;
    new_terms text[];
  BEGIN
    WITH due AS MATERIALIZED (
      SELECT id, description, length(name) AS name_length,
        ${marked('^', titleWords('title'))} || ${marked('+', 'search_words(labels)')} || ${marked('=', `ARRAY[${KIND}]`)} AS terms,
        ${marked('#c', 'category_ids')} || ('#s' || shop_id) AS owners
      FROM (${TEXTS}) texts
    ), written AS (
      INSERT INTO product_words AS w
      SELECT id, array_to_tsvector(terms || owners || search_words(without_markup(description))), name_length FROM due
      ON CONFLICT (product_id) DO UPDATE SET words = excluded.words, name_length = excluded.name_length
      WHERE (w.words, w.name_length) IS DISTINCT FROM (excluded.words, excluded.name_length)
    )
    SELECT (SELECT count(*) FROM due), ${unrecorded('SELECT unnest(terms) FROM due')} INTO found_products, new_terms;

    IF new_terms <> '{}' THEN ${addToVocabulary('new_terms', isUnicode)}; END IF;
    IF found_products < cardinality(ids) THEN
      DELETE FROM product_words w
      WHERE product_id = ANY(ids) AND NOT EXISTS (SELECT FROM products WHERE id = w.product_id OFFSET 0);
    END IF;
  END`;

const OWNERS = { categories: 'c', shops: 's' };

const ownersSql = (schema: string, isUnicode: boolean) => `
  CREATE FUNCTION name_owner(owner_kind text, owner_id bigint, title text) RETURNS void LANGUAGE plpgsql ${KEPT_PLANS} AS $$
  DECLARE
    words text[] := ${titleWords('title')};
  BEGIN
    INSERT INTO owner_words SELECT DISTINCT owner_kind, owner_id, word FROM unnest(words) word WHERE length(word) < 200
    ON CONFLICT DO NOTHING;
    ${addToVocabulary(unrecorded(`SELECT '#' || unnest(words)`), isUnicode)};
  END $$;

  CREATE FUNCTION rename_owner() RETURNS trigger ${routineIn(schema)} SET enable_seqscan = off SET jit = off AS $$
  BEGIN
    IF TG_OP = 'TRUNCATE' THEN
      DELETE FROM owner_words WHERE kind = TG_ARGV[0];
    ELSIF (OLD.id, OLD.name) IS DISTINCT FROM (NEW.id, NEW.name) THEN
      DELETE FROM owner_words WHERE kind = TG_ARGV[0] AND id = OLD.id;
      PERFORM name_owner(TG_ARGV[0], NEW.id, NEW.name) WHERE NEW.id IS NOT NULL;
    END IF;
    RETURN NULL;
  END $$;

  ${Object.entries(OWNERS)
    .map(
      ([table, kind]) => `
        CREATE TRIGGER rename_owner AFTER INSERT OR UPDATE OR DELETE ON ${table}
        FOR EACH ROW EXECUTE FUNCTION rename_owner('${kind}');
        CREATE TRIGGER clear_owners AFTER TRUNCATE ON ${table} EXECUTE FUNCTION rename_owner('${kind}');
        ALTER TABLE ${table} ENABLE ALWAYS TRIGGER rename_owner, ENABLE ALWAYS TRIGGER clear_owners;
        SELECT count(name_owner('${kind}', id, name)) FROM ${table}`,
    )
    .join(';')}`;

/** Trigrams miss two letters that are swapped in a short word, and in the locale C all letters but A to Z. */
const similarWords = (trigrams: string) => `
  CREATE FUNCTION similar_words(given text, slack integer) RETURNS SETOF text LANGUAGE plpgsql
  SET plan_cache_mode = force_custom_plan AS $$
  BEGIN
    PERFORM set_config('pg_trgm.similarity_threshold', '0.25', true);
    RETURN QUERY
      SELECT word::text FROM (
        SELECT word FROM search_vocabulary
        WHERE word OPERATOR(${trigrams}.%) given AND ${trigrams}.show_trgm(given) <> '{}'
        UNION
        SELECT word FROM search_vocabulary WHERE word LIKE left(given, 2) || '%' OR word LIKE left(given, 1) || substr(given, 3, 1) || '%'
      ) near
      WHERE abs(length(word) - length(given)) <= slack
      ORDER BY ${trigrams}.similarity(word, given) DESC, abs(length(word) - length(given)), word LIMIT 500;
  END $$`;

export const trigramIndexSql = (trigrams: string) => `
  CREATE INDEX IF NOT EXISTS vocabulary_by_trigram ON search_vocabulary USING gin (word ${trigrams}.gin_trgm_ops)
  WITH (gin_pending_list_limit = 256)`;

/** `trigrams` is the schema of `pg_trgm`. */
export const indexSql = (schema: string, isUnicode: boolean, trigrams: string) => `
  ${tables(trigrams)};
  CREATE OR REPLACE FUNCTION refresh_words(ids bigint[]) RETURNS void STRICT LANGUAGE plpgsql ${KEPT_PLANS}
  AS $$ ${refreshWords(isUnicode)} $$;
  ${ownersSql(schema, isUnicode)};
  ${similarWords(trigrams)}`;
