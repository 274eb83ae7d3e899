import pg from 'pg';
import { readCatalog } from '../../freshness/catalog.js';
import { faultOf, findTable, outdatedColumns, type Schema } from '../../freshness/schema.js';
import { tableLabel, type TableName, tableSql, type Watch } from '../../freshness/watch.js';
import type { Postgres } from '../../postgres/postgres.js';
import { type Finding, findingsOf } from './finding.js';

const { ok, warning, fault } = findingsOf('triggers');
const MIGRATE = 'Add a migration with preheatMigration(), or run the SQL of `npx nestjs-preheat sql` again.';

/** Every table that a cache watches or that has our trigger, by the feed's own description of them. */
export async function checkTriggers(postgres: Postgres, watches: readonly Watch[]): Promise<Finding[]> {
  const schema = await readCatalog((sql) => postgres.query(sql));
  const watched = watches.map(({ table }) => findTable(schema, table) ?? table);
  const tables = new Map([...watched, ...schema.tables].map((table) => [tableSql(table), table]));

  const findings = [...tables.values()].flatMap((table) => checkTable(schema, table, watches) ?? []);
  return [
    ...(findings.length > 0 ? findings : [ok(`All ${tables.size} triggers are in place.`)]),
    ...(await checkPublications(postgres)),
  ];
}

function checkTable(schema: Schema, name: TableName, watches: readonly Watch[]): Finding | undefined {
  const sql = `SELECT preheat.install_trigger(${pg.escapeLiteral(tableSql(name))});`;
  const table = findTable(schema, name);
  const problem = faultOf(schema, name);
  if (table?.parts.some(({ state }) => state === 'F'))
    return fault(problem ?? '', "Detach it, or give the table's caches policy: 'ttl'.");
  if (!table || problem) return { ...fault(problem ?? '', `Install it again: ${sql}`), sql };

  const label = table.isOnSearchPath ? table.name : tableLabel(table);
  const outdated = outdatedColumns(table).map((column) => `"${column}"`);
  if (outdated.length > 0) {
    const message =
      `The trigger on ${label} names ${outdated.join(', ')}, since dropped, renamed or given another type. ` +
      "Writes work and caches are fresh, but a write may void all of the table's entries.";
    return { ...fault(message, `Install it again: ${sql}`), sql };
  }
  const isKnown = (watch: Watch) => table.layout.watches.includes(watch.name);
  if (watches.every((watch) => findTable(schema, watch.table) !== table || isKnown(watch))) return undefined;
  return warning(
    `The trigger on ${label} does not know all that the caches watch, so they reload more than they need to.`,
    MIGRATE,
  );
}

async function checkPublications(postgres: Postgres): Promise<Finding[]> {
  const published = await postgres.query<{ name: string }>(
    `SELECT DISTINCT pubname AS name FROM pg_publication_tables WHERE schemaname = 'preheat' ORDER BY 1`,
  );
  return published.map(({ name }) =>
    warning(
      `The publication ${name} includes tables of the schema preheat. A subscriber that lacks them will stop.`,
      'SELECT preheat.stay_unpublished();',
    ),
  );
}
