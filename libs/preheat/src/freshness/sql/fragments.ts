/** Postgres's own objects have lower oids. */
export const FIRST_USER_OID = 16_384;

/** A function's settings. Its plans are kept, and must not scan a table that was small when they were made. */
export const BY_INDEX =
  'SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan';

export const digest = (text: string, length = 16) =>
  `left(encode(sha256(convert_to(${text}, 'UTF8')), 'hex'), ${length})`;

/** Whether the schema with this oid is not a session's temporary one. */
export const isLasting = (schema: string) =>
  `NOT pg_is_other_temp_schema(${schema}) AND ${schema} <> pg_my_temp_schema()`;

/** Our triggers, and their functions, have names in this range, which an index can find or skip. */
export const OUR_NAMES = { from: `'preheat_'`, to: "'preheat`'" };

/** A table's second trigger, for TRUNCATE, is named after its first. */
export const TRUNCATE_SUFFIX = '_trunc';

/** The tables that have a trigger of ours in their own right, and not as a partition or a child. */
export const OWN_TRIGGERS = `
  SELECT own.tgrelid AS relation, own.tgname AS trigger_name, f.oid AS function, f.xmin AS function_xmin, f.prosrc AS body
  FROM pg_trigger own, LATERAL (
    SELECT oid, xmin, prosrc FROM pg_proc
    WHERE oid = own.tgfoid AND proname = own.tgname AND pronamespace = 'preheat'::regnamespace AND prosrc LIKE '-- {%' LIMIT 1
  ) f
  WHERE (
    SELECT count(*) FROM pg_inherits WHERE inhrelid = own.tgrelid
      AND (SELECT tgfoid FROM pg_trigger WHERE tgrelid = inhparent AND tgname = own.tgname) = own.tgfoid
  ) = 0`;

/** A table and its partitions or children. Unlike `pg_partition_tree`, it takes no lock. */
export const familySql = (table: string) => `
  WITH RECURSIVE family (member) AS (
    SELECT ${table}::oid
    UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = member)) FROM family
  )
  SELECT member FROM family`;
