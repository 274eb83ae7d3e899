import type { Catalog, DescribedPart, DescribedTable, Outdated, Versioned } from './catalog.js';
import { findTable } from './schema.js';
import { tableSql, type Watch } from './watch.js';

/** The columns that a check adds to a poll's row. The versions are null or absent if they were not taken. */
export interface Versions {
  readonly files?: number | null;
  readonly relations?: string | null;
  readonly definitions?: number | null;
}

const oidArray = (rows: readonly { oid: number }[]) => `'{${rows.map(({ oid }) => oid).join()}}'`;

/** Asks whether what is known of the catalog still holds, for the tables in use. It serves many polls. */
export class CatalogCheck {
  /** Columns for every poll. Empty where each table has its trigger for TRUNCATE, as is usual. */
  readonly filesSql: string;
  private readonly relations: readonly (Versioned & { readonly table?: DescribedTable })[];
  private readonly expected: { readonly files: number; readonly relations: string };
  private readonly unguarded: readonly DescribedTable[];
  private readonly calls: { readonly relations: string; readonly definitions: string };
  /** While no transaction ends after this snapshot, nothing changes. */
  private passedAt = '';

  constructor(
    readonly catalog: Catalog,
    readonly inUse: ReadonlySet<string>,
    watches: readonly Watch[],
  ) {
    const isInUse = (part: DescribedPart) => inUse.has(tableSql(part));
    const watched = new Set(watches.map(({ table }) => findTable(catalog, table)));
    const tables = catalog.tables.filter(
      (table) => catalog.isCheckedInFull || watched.has(table) || table.parts.some(isInUse),
    );
    const names = new Set(tables.flatMap(({ parts }) => parts.map(({ name }) => name)));
    const { relations, types } = catalog.described;
    this.relations = [
      ...tables.flatMap((table) =>
        table.parts
          .filter((part) => part.oid === table.oid || !part.isLeafPartition || isInUse(part))
          .map(({ oid, version }) => ({ oid, version, table })),
      ),
      ...relations.filter(
        (view) =>
          catalog.isCheckedInFull || view.tables.length === 0 || view.tables.some((name) => names.has(name)),
      ),
    ];
    this.calls = {
      relations: `preheat.relation_versions(${oidArray(this.relations)})`,
      definitions: `preheat.definitions_version('{${types.join()}}')`,
    };

    const isUnguarded = ({ unguardedFile }: DescribedPart) => unguardedFile !== null;
    const parts = tables.flatMap((table) => table.parts.filter(isUnguarded));
    this.unguarded = tables.filter((table) => table.parts.some(isUnguarded));
    this.filesSql = parts.length > 0 ? `, preheat.sum_of_files(${oidArray(parts)}) AS files` : '';
    this.expected = {
      files: parts.reduce((sum, { unguardedFile }) => sum + (unguardedFile ?? 0), 0),
      relations: `{${this.relations.map(({ version }) => version).join()}}`,
    };
  }

  /** Columns for a poll that checks the schema. */
  get versionsSql(): string {
    const ifMoved = `CASE WHEN pg_current_snapshot()::text <> '${this.passedAt}' THEN`;
    const { relations, definitions } = this.calls;
    return `, ${ifMoved} ${relations} END AS relations, ${ifMoved} ${definitions} END AS definitions`;
  }

  /** `undefined` if all is as it was. */
  judge({ files, relations, definitions }: Versions, snapshot: string): Outdated | undefined {
    const tables = new Set(files === undefined || files === this.expected.files ? [] : this.unguarded);
    let areDefinitionsOutdated = false;
    if (relations) {
      areDefinitionsOutdated = definitions !== this.catalog.described.version;
      for (const { table } of this.differing(relations)) {
        if (table) tables.add(table);
        else areDefinitionsOutdated = true;
      }
    }
    if (tables.size > 0 || areDefinitionsOutdated)
      return { tables: [...tables], definitions: areDefinitionsOutdated };
    if (relations) this.passedAt = snapshot;
    return undefined;
  }

  private differing(found: string) {
    if (found === this.expected.relations) return [];
    const versions = found.slice(1, -1).split(',');
    return this.relations.filter(({ version }, at) => String(version) !== versions[at]);
  }
}
