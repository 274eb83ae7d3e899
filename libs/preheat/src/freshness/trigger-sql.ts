import { keySql, type Watch } from './watch.js';

/** Past this many rows, a transaction logs "every key" instead: a million keys would stall each reader. */
export const MAX_KEYS_PER_TRANSACTION = 10_000;

/**
 * Row triggers, since statement triggers miss writes to partitions and by logical replication.
 * TRUNCATE needs none: it gives the table a new file, which shows in the fingerprint.
 */
export function createTrigger(watch: Watch): string {
  const { trigger, table } = watch;
  const counter = `'preheat.${trigger}'`;
  const isVisible = watch.visibility.map((condition) => `NEW.${condition}`).join(' AND ') || 'true';
  return `
CREATE OR REPLACE FUNCTION preheat.${trigger}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $preheat$
DECLARE
  old_key text;
  new_key text;
  is_gone boolean;
  logged integer;
BEGIN
  IF TG_OP = 'UPDATE' THEN
    ${returnIfUnchanged(watch)}
  END IF;
  IF TG_OP <> 'INSERT' THEN old_key := coalesce(${keySql(watch, 'OLD')}, ''); END IF;
  IF TG_OP <> 'DELETE' THEN new_key := coalesce(${keySql(watch, 'NEW')}, ''); END IF;
  is_gone := old_key IS NOT NULL AND (old_key = new_key AND ${isVisible}) IS NOT TRUE;

  -- Counts this transaction's rows, then is -1 once "every key" is logged, and -2 once that is logged as gone.
  logged := coalesce(nullif(current_setting(${counter}, true), ''), '0');
  IF logged BETWEEN 0 AND ${MAX_KEYS_PER_TRANSACTION - 1} THEN
    INSERT INTO preheat.changes (topic, key, gone) VALUES ('${trigger}', coalesce(old_key, new_key), is_gone);
    IF old_key <> new_key THEN
      INSERT INTO preheat.changes (topic, key, gone) VALUES ('${trigger}', new_key, false);
    END IF;
    logged := set_config(${counter}, (logged + 1)::text, true);
  ELSIF logged > 0 OR (logged = -1 AND is_gone) THEN
    INSERT INTO preheat.changes (topic, key, gone) VALUES ('${trigger}', NULL, is_gone);
    logged := set_config(${counter}, CASE WHEN is_gone THEN '-2' ELSE '-1' END, true);
  END IF;
  RETURN NULL;
END $preheat$;
REVOKE ALL ON FUNCTION preheat.${trigger}() FROM PUBLIC;

DROP TRIGGER IF EXISTS ${trigger} ON ${table};
CREATE TRIGGER ${trigger} AFTER INSERT OR UPDATE OR DELETE ON ${table}
  FOR EACH ROW EXECUTE FUNCTION preheat.${trigger}();
ALTER TABLE ${table} ENABLE ALWAYS TRIGGER ${trigger};
`;
}

/** `*=` compares bytes, so it also works for types with no equality, such as json. */
function returnIfUnchanged({ columns, ignored }: Watch): string {
  const row = (name: string) =>
    columns ? `ROW(${columns.map((column) => `${name}.${column}`).join(', ')})::record` : name;
  return [
    ...ignored.map((column) => `NEW.${column} := OLD.${column};`),
    `IF ${row('OLD')} *= ${row('NEW')} THEN RETURN NULL; END IF;`,
  ].join('\n    ');
}
