export const SWITCHES_TABLE_SQL = `
-- The caches that an operator has switched off, in each deployment. '*' stands for all of them.
CREATE TABLE IF NOT EXISTS preheat.switches (scope text, cache text, PRIMARY KEY (scope, cache));
`;
