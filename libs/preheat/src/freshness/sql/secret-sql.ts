/**
 * One random secret for all instances. It is in a table, since anybody may read a function's body.
 * A dump of the schema alone brings the table back empty, so whoever finds it so makes a new secret.
 */
export const SECRET_SQL = `
DO $$ DECLARE
  reader text;
BEGIN
  IF to_regclass('preheat.secret') IS NOT NULL THEN RETURN; END IF;
  CREATE TABLE preheat.secret (is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only), value bytea NOT NULL);
  -- Roles that were granted an earlier version's tables get this one too.
  FOR reader IN
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END FROM pg_class, aclexplode(relacl)
    WHERE oid = 'preheat.epoch'::regclass AND privilege_type = 'INSERT'
  LOOP
    EXECUTE format('GRANT SELECT, INSERT ON preheat.secret TO %s', reader);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION preheat.read_secret() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM preheat.secret) THEN
    INSERT INTO preheat.secret (value)
    VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())))
    ON CONFLICT DO NOTHING;
  END IF;
  RETURN (SELECT encode(value, 'hex') FROM preheat.secret);
END $$;
DO $$ BEGIN PERFORM preheat.read_secret(); END $$;
`;
