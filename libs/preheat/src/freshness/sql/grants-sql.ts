/** A role that was granted an earlier version's tables has the same rights on those that are new. */
export const GRANTS_SQL = `
DO $$ DECLARE
  command text;
BEGIN
  FOR command IN
    SELECT format('GRANT %s ON %s TO %s', privilege_type, added.oid::regclass,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class epoch, aclexplode(epoch.relacl), pg_class added
    WHERE epoch.oid = 'preheat.epoch'::regclass AND grantee <> epoch.relowner
      AND added.oid IN ('preheat.secret'::regclass, 'preheat.switches'::regclass) AND added.relacl IS NULL
  LOOP
    EXECUTE command;
  END LOOP;
END $$;
`;
