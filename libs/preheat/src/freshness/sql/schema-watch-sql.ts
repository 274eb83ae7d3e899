import { keyTypeSql, primaryKeySql } from '../table-columns.js';
import { familySql, OWN_TRIGGERS } from './trigger-sql.js';

/** Postgres's own objects have lower oids. */
const FIRST_USER_OID = 16_384;

const digest = (text: string) => `left(encode(sha256(convert_to(${text}, 'UTF8')), 'hex'), 24)`;

/**
 * DDL can change values and fire no trigger, and only a superuser may install an event trigger. So each
 * poll takes a quick digest of the catalog, and a full description when that differs. Neither locks a
 * table, so a migration in progress does not hold the feed up.
 */
export const SCHEMA_WATCH_SQL = `
-- Changes whenever the description might, since any write gives a row of the catalog a new xmin.
CREATE OR REPLACE FUNCTION preheat.catalog_digest(relations oid[]) RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN hashtextextended(concat(
    ARRAY(SELECT xmin FROM pg_trigger WHERE tgname >= 'preheat_' AND tgname < 'preheat\`'),
    ARRAY(SELECT concat(xmin, relnamespace::regnamespace, pg_table_is_visible(oid)) FROM pg_class WHERE oid = ANY (relations)),
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = ANY (relations) AND attnum > 0),
    ARRAY(SELECT xmin FROM pg_inherits WHERE inhparent = ANY (relations)),
    ARRAY(SELECT xmin FROM pg_enum WHERE oid >= ${FIRST_USER_OID}),
    ARRAY(SELECT xmin FROM pg_proc WHERE oid >= ${FIRST_USER_OID}),
    ARRAY(SELECT xmin FROM pg_rewrite WHERE oid >= ${FIRST_USER_OID}),
    ARRAY(SELECT xmin FROM pg_policy WHERE oid >= ${FIRST_USER_OID})
  ), 0);
END $$;

-- The types of a table's columns, and the types that those are made of.
CREATE OR REPLACE FUNCTION preheat.types_of(relation oid) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
  WITH RECURSIVE used (type) AS (
    SELECT reltype FROM pg_class WHERE oid = relation
    UNION
    SELECT inner_type FROM used JOIN pg_type ON pg_type.oid = type, unnest(ARRAY[typbasetype, typelem]
      || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)) inner_type
    WHERE inner_type >= ${FIRST_USER_OID}
  )
  SELECT type FROM used
$$;

-- A fingerprint changes with any DDL that could change a table's values or hide a write to it.
CREATE OR REPLACE FUNCTION preheat.describe() RETURNS json LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
  tables json;
  relations oid[];
  definitions text;
BEGIN
  WITH described AS (
    SELECT parts.relations || types.relations AS relations, json_build_object(
      'schema', nspname, 'name', relname, 'isOnSearchPath', pg_table_is_visible(relation),
      'trigger', trigger_name, 'layout', substr(split_part(body, E'\\n', 1), 4)::json,
      'fingerprint', ${digest("concat_ws(' ', function_xmin, pg_table_is_visible(relation), parts.state, types.state)")},
      'parts', parts.list, 'primaryKey', ${primaryKeySql('relation')},
      'columns', ARRAY(
        SELECT json_build_object('name', attname, 'type', format_type(atttypid, NULL), 'keyType', ${keyTypeSql('atttypid')},
          'isVirtual', attgenerated = 'v',
          'isDeterministic', NOT EXISTS (SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic))
        FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
    ) AS description
    FROM (${OWN_TRIGGERS}) triggered
    JOIN pg_class root ON root.oid = relation JOIN pg_namespace n ON n.oid = relnamespace,
    LATERAL (
      SELECT array_agg(member) AS relations,
        json_agg(json_build_object('schema', nspname, 'name', relname,
          'state', CASE relkind WHEN 'f' THEN 'F' ELSE tgenabled END) ORDER BY member <> relation, member) AS list,
        -- TRUNCATE gives a new file, and a detach that is pending gives pg_inherits a new xmin.
        string_agg(concat_ws(':', member, relfilenode, relrowsecurity, relforcerowsecurity, t.oid, t.xmin,
          ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = member AND member <> relation ORDER BY inhparent)
        ), ',' ORDER BY member) AS state
      FROM (${familySql('relation')}) family
      JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN pg_trigger t ON tgrelid = member AND tgfoid = function
    ) parts,
    LATERAL (
      SELECT array_agg(typrelid) FILTER (WHERE typrelid <> 0) AS relations, string_agg(concat(
        ARRAY(SELECT ROW(oid, enumlabel) FROM pg_enum WHERE enumtypid = type ORDER BY oid),
        ARRAY(SELECT ROW(attnum, attname, atttypid, atttypmod, attcollation,
            (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> ''))
          FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum)
      ), ',' ORDER BY type) AS state
      FROM preheat.types_of(relation) type JOIN pg_type ON pg_type.oid = type
    ) types
    WHERE root.relpersistence <> 't'
  )
  SELECT (SELECT coalesce(json_agg(description), '[]') FROM described),
    ARRAY(SELECT DISTINCT unnest(described.relations) FROM described ORDER BY 1)
  INTO tables, relations;

  -- By their content, so that making the same one again is no change.
  SELECT ${digest("coalesce(string_agg(hash, '' ORDER BY hash), '')")} INTO definitions FROM (
    SELECT concat(relnamespace, relname, ev_action) FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class
    WHERE r.oid >= ${FIRST_USER_OID} AND relkind = 'v' AND relpersistence <> 't'
    UNION ALL
    SELECT concat(polrelid, polcmd, polpermissive, polroles, polqual) FROM pg_policy
    UNION ALL
    SELECT (to_jsonb(p) - 'oid' - 'proacl')::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= ${FIRST_USER_OID} AND prorettype <> 'trigger'::regtype AND nspname !~ '^(preheat$|pg_temp_)'
  ) defined (definition), ${digest('definition')} hash;

  RETURN json_build_object('digest', preheat.catalog_digest(relations), 'relations', relations::text,
    'tables', tables, 'definitions', definitions);
END $$;
`;
