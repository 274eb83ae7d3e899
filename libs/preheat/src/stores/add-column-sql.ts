/**
 * Adds a column unless the table has it, and then runs `alsoSql`. `ADD COLUMN IF NOT EXISTS` would lock the table
 * even with nothing to add, and so wait for a running backup.
 */
export const addColumnSql = (table: string, column: string, type: string, alsoSql = '') => `DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attname = '${column}') THEN
    ALTER TABLE ${table} ADD ${column} ${type};${alsoSql}
  END IF;
END $$;`;
