import { BY_INDEX, FIRST_USER_OID, isLasting, OUR_NAMES, TRUNCATE_SUFFIX } from './fragments.js';

const OUR_TRIGGERS = `pg_trigger WHERE tgrelid = c.oid AND tgname >= ${OUR_NAMES.from} AND tgname < ${OUR_NAMES.to}`;
const IS_USERS_FUNCTION = `pronamespace > 'pg_catalog'::regnamespace::oid AND ${isLasting('pronamespace')}`;

/** Whatever is created gets a higher oid. A table or a view brings a type with it. */
export const NEWEST_TYPE = `(SELECT oid FROM pg_type WHERE ${isLasting('typnamespace')} ORDER BY oid DESC LIMIT 1)`;

/** Changes with a new trigger, an install or a schema, any of which can change the list of tables. */
export const LISTING_VERSION = `concat((SELECT oid FROM pg_trigger ORDER BY oid DESC LIMIT 1), ' ',
    (SELECT xmin FROM pg_proc WHERE proname = 'installed' AND pronamespace = 'preheat'::regnamespace), ' ',
    hash_array(ARRAY(SELECT xmin FROM pg_namespace WHERE NOT starts_with(nspname, 'pg_') ORDER BY oid)))`;

/**
 * DDL can change values and fire no trigger, and only a superuser may install an event trigger. So instances
 * check the catalog, by these versions. Any write gives a row of the catalog a new xmin, so a version changes
 * whenever the description might. None locks a table, so a migration in progress does not hold the feed up.
 */
export const VERSIONS_SQL = `
-- Of tables, views and composite types, in the order given. Null for one that is gone.
CREATE OR REPLACE FUNCTION preheat.relation_versions(relations oid[]) RETURNS integer[]
LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN ARRAY(SELECT (
    SELECT hash_array(c.xmin
      || ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)
      || ARRAY(SELECT xmin FROM ${OUR_TRIGGERS})
      || CASE WHEN relrowsecurity THEN ARRAY(SELECT xmin FROM pg_policy WHERE polrelid = c.oid) END
      || CASE WHEN relhasrules THEN ARRAY(SELECT xmin FROM pg_rewrite WHERE ev_class = c.oid) END
      || CASE WHEN relhassubclass THEN ARRAY(SELECT xmin FROM pg_inherits WHERE inhparent = c.oid) END
      -- The triggers of all its partitions, so that those need not be asked for one by one.
      || CASE WHEN relkind = 'p' AND NOT relispartition THEN ARRAY(
        SELECT every.xmin FROM (SELECT tgname FROM ${OUR_TRIGGERS} AND tgname NOT LIKE '%${TRUNCATE_SUFFIX}') own,
          LATERAL (SELECT xmin FROM pg_trigger WHERE tgname = ANY (ARRAY[own.tgname, own.tgname || '${TRUNCATE_SUFFIX}']::name[]) OFFSET 0) every
      ) END
    ) # hash_array(ARRAY(SELECT relnamespace FROM pg_class WHERE relname = c.relname AND ${isLasting('relnamespace')}))
    FROM pg_class c WHERE oid = relation
  ) FROM unnest(relations) relation);
END $$;

-- Of all else that a query can use. Our own functions are skipped by the index, since there is one for each table.
CREATE OR REPLACE FUNCTION preheat.definitions_version(types oid[]) RETURNS integer
LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN hash_array(
    ARRAY(SELECT xmin FROM pg_proc WHERE proname < ${OUR_NAMES.from} AND ${IS_USERS_FUNCTION})
    || ARRAY(SELECT xmin FROM pg_proc WHERE proname >= ${OUR_NAMES.to} AND ${IS_USERS_FUNCTION})
    || ARRAY(SELECT xmin FROM pg_type WHERE oid = ANY (types))
    || ARRAY(SELECT xmin FROM pg_enum WHERE oid >= ${FIRST_USER_OID})
    || ARRAY(SELECT xmin FROM pg_operator WHERE oid >= ${FIRST_USER_OID})
    || ARRAY(SELECT xmin FROM pg_cast WHERE oid >= ${FIRST_USER_OID})
    || ARRAY(SELECT xmin FROM pg_ts_dict WHERE oid >= ${FIRST_USER_OID})
    || ARRAY(SELECT xmin FROM pg_ts_config_map WHERE mapcfg >= ${FIRST_USER_OID})
    || ARRAY(SELECT xmin FROM pg_auth_members ORDER BY roleid, member)
  ) # hashtext(concat(${NEWEST_TYPE}, ' ', ${LISTING_VERSION},
    ARRAY(SELECT concat(rolname, rolsuper, rolinherit, rolbypassrls) FROM pg_roles WHERE oid >= ${FIRST_USER_OID} ORDER BY oid)));
END $$;

-- TRUNCATE gives a table a new file. This is how it shows in a partition that is newer than the last install.
CREATE OR REPLACE FUNCTION preheat.sum_of_files(relations oid[]) RETURNS float8
LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
BEGIN
  RETURN (SELECT sum(relfilenode::bigint) FROM pg_class WHERE oid = ANY (relations));
END $$;
`;
