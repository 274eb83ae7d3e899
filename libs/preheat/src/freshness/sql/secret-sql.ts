/**
 * One random secret for all instances. It is in a table, since anybody may read a function's body.
 * A dump of the schema alone brings the table back empty, so whoever finds it so makes a new secret.
 */
export const SECRET_SQL = `
CREATE TABLE IF NOT EXISTS preheat.secret (is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only), value bytea NOT NULL);

CREATE OR REPLACE FUNCTION preheat.read_secret() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM preheat.secret) THEN
    INSERT INTO preheat.secret (value)
    VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())))
    ON CONFLICT DO NOTHING;
  END IF;
  RETURN (SELECT encode(value, 'hex') FROM preheat.secret);
END $$;
`;
