import { isDeepStrictEqual } from 'node:util';
import type { Definition, QualifiedName, Schema, TablePart, TriggeredTable } from './schema.js';
import { tableSql } from './watch.js';

/** Few enough for one query to describe in a fraction of its time limit. */
const TABLES_AT_ONCE = 200;
/** With more, checking them all would take too much of Postgres, so only those in use are checked. */
const MOST_TABLES_TO_CHECK_ALL = 50;

type Query = <Row extends object>(sql: string) => Promise<Row[]>;

/** A table, a view or a composite type, with the version that it had when it was described. */
export interface Versioned {
  readonly oid: number;
  readonly version: number | null;
}

export interface DescribedPart extends TablePart, Versioned {
  /** Its parent's version covers its rows. */
  readonly isLeafPartition: boolean;
  /** Its file, if no trigger would tell of a TRUNCATE. */
  readonly unguardedFile: number | null;
}

interface ListedTable extends QualifiedName {
  readonly oid: number;
  /** The transaction that wrote its trigger's function. */
  readonly writtenBy: string;
}

export interface DescribedTable extends TriggeredTable, ListedTable {
  readonly parts: readonly DescribedPart[];
}

interface Definitions {
  readonly version: number;
  /** What `definitions_version` must be given. */
  readonly types: readonly number[];
  readonly newestType: string;
  readonly listingVersion: string;
  /** A view has the names of the tables that it reads. */
  readonly relations: readonly (Versioned & { readonly tables: readonly string[] })[];
  readonly list: readonly (Omit<Definition, 'tables'> & { readonly views: readonly number[] })[];
}

/** The schema, with what tells whether it is still true. */
export interface Catalog extends Schema {
  readonly tables: readonly DescribedTable[];
  readonly described: Definitions;
}

/** What a check has found to differ. */
export interface Outdated {
  readonly tables: readonly DescribedTable[];
  readonly definitions: boolean;
}

/**
 * Describes again what is outdated, or everything if nothing is known. A table that has not changed stays the
 * same object. It takes several queries, so what it gives may only be used with a snapshot from after the last.
 */
export async function readCatalog(query: Query, known?: Catalog, outdated?: Outdated): Promise<Catalog> {
  const tables = new Map(known?.tables.map((table) => [table.oid, table]));
  const hasAltered = await describeInto(tables, outdated?.tables ?? [], query);
  if (known && !hasAltered && !outdated?.definitions) return { ...known, tables: [...tables.values()] };

  const [{ described }] = (await query('SELECT preheat.describe_definitions() AS described')) as [
    { described: Definitions },
  ];
  const mustList = hasAltered || described.listingVersion !== known?.described.listingVersion;
  if (mustList) await relist(tables, query);

  const definitions = definitionsOf(described);
  const isSame =
    !mustList &&
    described.newestType === known?.described.newestType &&
    isDeepStrictEqual(definitions, known.definitions);
  return {
    version: (known?.version ?? 0) + (isSame ? 0 : 1),
    // Once false it stays so, since the other tables' descriptions may be old by then.
    isCheckedInFull:
      (known?.isCheckedInFull ?? true) &&
      tables.size + described.relations.length <= MOST_TABLES_TO_CHECK_ALL,
    tables: [...tables.values()],
    definitions,
    described,
  };
}

/** Describes the tables that have got or lost a trigger, or another name. */
async function relist(tables: Map<number, DescribedTable>, query: Query): Promise<void> {
  const [{ listed }] = (await query('SELECT preheat.list_tables() AS listed')) as [{ listed: ListedTable[] }];
  const unlisted = new Map(tables);
  for (const { oid } of listed) unlisted.delete(oid);
  const unknown = listed.filter((table) => !isSameListing(table, tables.get(table.oid)));
  await describeInto(tables, [...unlisted.values(), ...unknown], query);
}

/** True if more has changed than TRUNCATE would change. */
async function describeInto(
  tables: Map<number, DescribedTable>,
  wanted: readonly ListedTable[],
  query: Query,
): Promise<boolean> {
  let hasAltered = false;
  for (let at = 0; at < wanted.length; at += TABLES_AT_ONCE) {
    const oids = wanted.slice(at, at + TABLES_AT_ONCE).map(({ oid }) => oid);
    const rows = await query<{ oid: number; description: DescribedTable | null }>(
      `SELECT oid, preheat.describe_table(oid) AS description FROM unnest('{${oids.join()}}'::oid[]) oid`,
    );
    for (const { oid, description } of rows) {
      hasAltered ||= identityOf(description) !== identityOf(tables.get(oid));
      if (description) tables.set(oid, description);
      else tables.delete(oid);
    }
  }
  return hasAltered;
}

const identityOf = (table: DescribedTable | null | undefined) =>
  table ? tableSql(table) + table.fingerprint : undefined;

const isSameListing = (listed: ListedTable, known: ListedTable | undefined) =>
  listed.name === known?.name && listed.schema === known.schema && listed.writtenBy === known.writtenBy;

function definitionsOf({ list, relations }: Definitions): Definition[] {
  const tablesBehind = new Map(relations.map(({ oid, tables }) => [oid, tables]));
  return list.map(({ views, ...definition }) => {
    const tables = views.map((oid) => tablesBehind.get(oid) ?? []);
    const isNarrow = tables.length > 0 && tables.every((names) => names.length > 0);
    return { ...definition, tables: isNarrow ? [...new Set(tables.flat())] : undefined };
  });
}
