import { keyTypeSql, primaryKeySql } from '../table-columns.js';
import {
  BY_INDEX,
  digest,
  familySql,
  FIRST_USER_OID,
  isLasting,
  OWN_TRIGGERS,
  TRUNCATE_SUFFIX,
} from './fragments.js';
import { LISTING_VERSION, NEWEST_TYPE } from './versions-sql.js';

/** The schemas in which a relation has this name. One that is new may come earlier on somebody's search path. */
const namesakesSql = (name: string) =>
  `ARRAY(SELECT relnamespace FROM pg_class WHERE relname = ${name} AND ${isLasting('relnamespace')} ORDER BY 1)`;

/** What a query can tell of the columns of the relation with this oid. */
const columnsSql = (relation: string) => `ARRAY(
      SELECT concat_ws(':', attnum, attname, atttypid, atttypmod, attcollation, attacl, CASE WHEN attgenerated <> ''
        THEN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END)
      FROM pg_attribute WHERE attrelid = ${relation} AND attnum > 0 ORDER BY attnum)`;

/** The names of the tables that the view with this oid reads, also through other views. */
const tablesBehindSql = (view: string) => `ARRAY(
      WITH RECURSIVE used (relation) AS (
        SELECT ${view} UNION SELECT unnest(ARRAY(
          SELECT refobjid FROM pg_rewrite rule JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
          WHERE ev_class = relation AND refclassid = 'pg_class'::regclass)) FROM used
      )
      SELECT relname::text FROM pg_class WHERE oid = ANY (ARRAY(SELECT relation FROM used)) AND relkind IN ('r', 'p') ORDER BY 1)`;

/** The roles whose attributes and memberships can decide what a query gives. The server's others are not our concern. */
const ROLES_WITH_A_SAY = `
      WITH RECURSIVE chosen (role) AS (
        SELECT oid FROM pg_roles
        WHERE oid < ${FIRST_USER_OID} OR rolsuper OR EXISTS (SELECT FROM pg_class WHERE relrowsecurity)
          OR oid = (SELECT datdba FROM pg_database WHERE datname = current_database())
        UNION SELECT refobjid FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND refclassid = 'pg_authid'::regclass
        UNION SELECT member FROM chosen JOIN pg_auth_members ON roleid = role
      )
      SELECT role FROM chosen`;

/** The descriptions that `Catalog` reads when a version has changed. Each comes with the versions of its own moment. */
export const DESCRIBE_SQL = `
CREATE OR REPLACE FUNCTION preheat.list_tables() RETURNS json LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN (
    SELECT coalesce(json_agg(json_build_object('oid', relation::bigint, 'schema', nspname, 'name', relname, 'writtenBy', function_xmin)), '[]')
    FROM (${OWN_TRIGGERS}) triggered,
      LATERAL (SELECT relname, relnamespace FROM pg_class WHERE oid = relation AND relpersistence <> 't' LIMIT 1) c,
      LATERAL (SELECT nspname FROM pg_namespace WHERE oid = relnamespace LIMIT 1) n
  );
END $$;

-- The fingerprint changes with any DDL that could change what a query gives, or hide a write.
CREATE OR REPLACE FUNCTION preheat.describe_table(target oid) RETURNS json LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'oid', target::bigint, 'schema', parts.list -> 0 -> 'schema', 'name', parts.list -> 0 -> 'name',
      'isOnSearchPath', pg_table_is_visible(target), 'trigger', trigger_name, 'writtenBy', function_xmin,
      'layout', substr(split_part(body, E'\\n', 1), 4)::json,
      'fingerprint', ${digest("concat_ws(' ', function_xmin, pg_table_is_visible(target), parts.state)")},
      'storage', ${digest('parts.storage', 8)}, 'parts', parts.list, 'primaryKey', ${primaryKeySql('target')},
      'columns', ARRAY(
        SELECT json_build_object('name', attname, 'type', format_type(atttypid, NULL), 'keyType', ${keyTypeSql('atttypid')},
          'isVirtual', attgenerated = 'v',
          'isDeterministic', coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true))
        FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped ORDER BY attnum))
    FROM (${OWN_TRIGGERS}) triggered, LATERAL (
      SELECT json_agg(json_build_object('oid', member::bigint, 'name', relname,
          'schema', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace),
          'state', CASE relkind WHEN 'f' THEN 'F' ELSE t.tgenabled END,
          'version', (preheat.relation_versions(ARRAY[member]))[1], 'isLeafPartition', relispartition AND relkind <> 'p',
          'unguardedFile', CASE WHEN relkind = 'r' AND on_truncate.tgenabled IS DISTINCT FROM 'A' THEN relfilenode::bigint END
        ) ORDER BY member <> target, member) AS list,
        -- A detach that is pending gives pg_inherits a new xmin.
        string_agg(concat_ws(':', member, relname, relowner, relacl, relrowsecurity, relforcerowsecurity, t.oid, t.xmin,
          ${namesakesSql('c.relname')}, ${columnsSql('member')},
          ARRAY(SELECT concat(polcmd, polpermissive, polroles, polqual) FROM pg_policy WHERE polrelid = member ORDER BY polname),
          ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = member AND member <> target ORDER BY inhparent)
        ), ',' ORDER BY member) AS state,
        -- The xmin also shows a change that has been undone since.
        string_agg(concat(relfilenode, ':', c.xmin), ',' ORDER BY member) AS storage
      FROM (${familySql('target')}) family
      CROSS JOIN LATERAL (SELECT xmin, * FROM pg_class WHERE oid = member LIMIT 1) c
      LEFT JOIN LATERAL (SELECT xmin, * FROM pg_trigger WHERE tgrelid = member AND tgname = trigger_name LIMIT 1) t ON true
      LEFT JOIN LATERAL (
        SELECT tgenabled FROM pg_trigger WHERE tgrelid = member AND tgname = (trigger_name || '${TRUNCATE_SUFFIX}')::name LIMIT 1
      ) on_truncate ON true
    ) parts
    WHERE relation = target ORDER BY trigger_name LIMIT 1
  );
END $$;

-- By their content, so that making the same one again is no change. And by name, so that an overload or a namesake is one.
CREATE OR REPLACE FUNCTION preheat.describe_definitions() RETURNS json LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
  RETURN (
    WITH types AS MATERIALIZED (
      SELECT t.oid, typname, typrelid, relkind, concat_ws(':', t.oid, typnamespace, typbasetype, typnotnull, relowner, relacl, reloptions,
          ARRAY(SELECT typnamespace FROM pg_type WHERE typname = t.typname AND ${isLasting('typnamespace')} ORDER BY 1),
          ARRAY(SELECT concat(enumlabel, ':', oid) FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
          ARRAY(SELECT ev_action::text FROM pg_rewrite WHERE ev_class = typrelid AND ev_type = '1'), ${columnsSql('typrelid')}) AS content,
        t.xmin = ALL (ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = t.oid
          UNION ALL SELECT xmin FROM pg_rewrite WHERE ev_class = typrelid
          UNION ALL SELECT xmin FROM pg_class WHERE oid = typrelid)) AS is_untouched
      FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
      WHERE t.oid >= ${FIRST_USER_OID} AND ${isLasting('typnamespace')} AND typnamespace <> 'preheat'::regnamespace
        -- A table's own type counts if a column has it.
        AND (typtype IN ('d', 'e', 'r') OR relkind IN ('c', 'v') OR relkind IS NOT NULL AND ARRAY[t.oid, typarray] && ARRAY(
          SELECT DISTINCT refobjid FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND classid = 'pg_class'::regclass AND deptype = 'n'))
    ), definitions (name, content, is_untouched, view) AS (
      SELECT concat(CASE relkind WHEN 'v' THEN 'view ' ELSE 'type ' END, typname), content, is_untouched,
        CASE relkind WHEN 'v' THEN typrelid END FROM types
      UNION ALL
      SELECT CASE WHEN (SELECT count(*) FROM pg_proc WHERE proname = p.proname AND oid < ${FIRST_USER_OID}) > 0
        THEN 'overloads' ELSE 'function ' || proname END, p::text, true, NULL
      FROM pg_proc p WHERE oid >= ${FIRST_USER_OID} AND prorettype <> 'trigger'::regtype
        AND pronamespace <> 'preheat'::regnamespace AND ${isLasting('pronamespace')}
      UNION ALL SELECT 'overloads', '', true, NULL
      UNION ALL SELECT 'overloads', o::text, true, NULL FROM pg_operator o WHERE oid >= ${FIRST_USER_OID}
      UNION ALL SELECT 'overloads', c::text, true, NULL FROM pg_cast c WHERE oid >= ${FIRST_USER_OID}
      UNION ALL SELECT 'dictionary ' || dictname, d::text, true, NULL FROM pg_ts_dict d WHERE oid >= ${FIRST_USER_OID}
      UNION ALL SELECT 'text search ' || mapcfg, m::text, true, NULL FROM pg_ts_config_map m WHERE mapcfg >= ${FIRST_USER_OID}
      UNION ALL SELECT 'schema ' || nspname, n::text, true, NULL FROM pg_namespace n
      WHERE nspname <> 'preheat' AND NOT starts_with(nspname, 'pg_')
      UNION ALL
      SELECT 'role ' || rolname, concat(rolsuper, rolinherit, rolbypassrls,
        ARRAY(SELECT m::text FROM pg_auth_members m WHERE member = r.oid ORDER BY 1)), true, NULL
      FROM pg_roles r WHERE oid >= ${FIRST_USER_OID} AND oid IN (${ROLES_WITH_A_SAY})
    )
    SELECT json_build_object(
      'types', ARRAY(SELECT unnest(oids)::bigint), 'version', preheat.definitions_version(oids),
      'newestType', ${NEWEST_TYPE}, 'listingVersion', ${LISTING_VERSION},
      'relations', ARRAY(
        SELECT json_build_object('oid', typrelid::bigint, 'version', (preheat.relation_versions(ARRAY[typrelid]))[1],
          'tables', CASE relkind WHEN 'v' THEN ${tablesBehindSql('typrelid')} ELSE '{}' END)
        FROM types WHERE typrelid <> 0 ORDER BY oid),
      'list', ARRAY(
        SELECT json_build_object('name', name, 'fingerprint', ${digest('string_agg(content, \' \' ORDER BY content COLLATE "C")')},
          'isUntouched', every(is_untouched), 'views', array_remove(array_agg(view::bigint ORDER BY view), NULL))
        FROM definitions GROUP BY name ORDER BY name))
    FROM (SELECT ARRAY(SELECT oid FROM types WHERE relkind IS DISTINCT FROM 'v' ORDER BY 1)) known (oids)
  );
END $$;
`;
