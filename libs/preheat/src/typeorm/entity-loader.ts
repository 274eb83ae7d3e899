import { hash } from 'node:crypto';
import pg from 'pg';
import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';
import type { LoadContext, Loader } from '../cache/loader.js';
import { keySql } from '../freshness/watch.js';
import type { QueryContext } from '../postgres/postgres.js';
import { type RowLookup, VERSION_COLUMN } from '../tables/row-lookup.js';
import { keyFromText } from '../tables/watched-keys.js';
import type { EntityGraph, JoinedNode, Link, Node } from './entity-graph.js';
import { type EntityWatch, namesOf, watchedColumns } from './entity-watch.js';

type Query = SelectQueryBuilder<ObjectLiteral>;

/** One row of the joined tables. */
interface Raw {
  place: number;
  identity: string;
  [VERSION_COLUMN]: string;
  [link: `link${number}`]: string | null;
}

const quoted = pg.escapeIdentifier;

/** The default loader with TypeORM: one entity for each key, with its relations, in one query. */
export class EntityLoader implements Loader {
  /** A column that is not watched is left out, since nothing would keep it fresh. */
  private readonly selection: string[];
  private readonly links: (Link & { node: JoinedNode })[];

  /** Unless the graph's joins are among the cache's, `dependsOn` cannot name them. */
  constructor(
    watch: EntityWatch,
    private readonly graph: EntityGraph,
    private readonly lookup: RowLookup,
    areJoinsDeclared: boolean,
  ) {
    const { joined } = graph;
    const columns = watchedColumns(watch);
    const isWhole = columns.length === watch.metadata.columns.length;
    const own = isWhole
      ? ['row']
      : columns.filter((one) => one.isSelect).map((one) => `row.${one.propertyPath}`);
    this.selection = [...own, ...joined.filter(({ isSelected }) => isSelected).map(({ alias }) => alias)];
    this.links = joined
      .flatMap((node) => node.links.map((link) => ({ ...link, node })))
      .filter(({ join }) => areJoinsDeclared && graph.canNarrow(join));
  }

  async load(keys: readonly unknown[], context: LoadContext): Promise<Map<unknown, ObjectLiteral>> {
    const { entities, raw } = await this.loadQuery(keys, context).getRawAndEntities<Raw>();
    // TypeORM makes an entity for each primary key, in the order in which they first appear.
    const identities = [...new Set(raw.map(({ identity }) => identity))];
    // It merges times within a millisecond, and in 0.3 the keys (a, b_c) and (a_b, c). That shifts the rest.
    if (entities.length !== identities.length && keys.length > 1) return this.loadInHalves(keys, context);
    const entityOf = new Map(identities.map((identity, at) => [identity, entities[at]]));

    const values = new Map<unknown, ObjectLiteral>();
    for (const [place, rows] of byPlace(keys, raw).entries()) {
      const key = keys[place];
      this.reportLinks(key, rows, context);
      const entity = rows[0] && entityOf.get(rows[0].identity);
      if (!entity) continue;
      if (rows.some(({ identity }) => identity !== rows[0]?.identity)) throw this.lookup.duplicateError();
      values.set(key, entity);
      if (this.graph.isOneStatement) context.setVersion(key, versionOf(rows));
    }
    return values;
  }

  async versions(keys: readonly unknown[], context: QueryContext): Promise<Map<unknown, string>> {
    const found = byPlace(keys, await this.query(keys, [], context).getRawMany<Raw>());
    return new Map(found.flatMap((rows, place) => (rows.length > 0 ? [[keys[place], versionOf(rows)]] : [])));
  }

  hotKeys(limit: number, context: QueryContext): Promise<unknown[]> {
    return this.lookup.highestKeys(limit, context);
  }

  private async loadInHalves(keys: readonly unknown[], context: LoadContext) {
    const middle = Math.ceil(keys.length / 2);
    const first = await this.load(keys.slice(0, middle), context);
    return new Map([...first, ...(await this.load(keys.slice(middle), context))]);
  }

  private loadQuery(keys: readonly unknown[], context: QueryContext): Query {
    const { root, joined } = this.graph;
    const query = this.query(keys, this.selection, context);
    query.addSelect(keySql(namesOf(root.metadata.primaryColumns), '"row"'), 'identity');
    for (const [at, { node, source, columns }] of this.links.entries()) {
      const alias = source === 'parent' ? node.parent.alias : junctionAlias(query, node);
      query.addSelect(keySql(namesOf(columns), quoted(alias)), `link${at}`);
    }
    // In a fixed order, so that every instance gives a list the same bytes and the same ETag.
    for (const { alias, metadata, relation, isSelected } of joined) {
      if (!isSelected || !(relation.isOneToMany || relation.isManyToMany)) continue;
      for (const name of namesOf(metadata.primaryColumns))
        query.addOrderBy(`${quoted(alias)}.${quoted(name)}`);
    }
    return query;
  }

  private query(keys: readonly unknown[], selection: string[], { manager }: QueryContext): Query {
    const { graph, lookup } = this;
    const parameters = lookup.parametersFor(keys).map((parts, at) => [`part${at}`, parts] as const);
    const wanted = lookup.wanted((at) => `:part${at}`);
    const query = manager
      .createQueryBuilder<ObjectLiteral>(graph.root.metadata.target, 'row')
      .select(selection)
      .innerJoin(wanted, 'wanted', lookup.match, Object.fromEntries(parameters));
    for (const { parent, relation, alias } of graph.joined) {
      query.leftJoin(`${parent.alias}.${relation.propertyPath}`, alias);
    }
    const versions = [graph.root, ...graph.joined].flatMap(versionParts);
    return query
      .addSelect(lookup.place, 'place')
      .addSelect(`ROW(${versions.join(', ')})::text`, VERSION_COLUMN);
  }

  private reportLinks(key: unknown, rows: readonly Raw[], { dependsOn }: LoadContext): void {
    for (const [at, { join }] of this.links.entries()) {
      dependsOn(key, join.options.entity, null);
      for (const text of new Set(rows.map((row) => row[`link${at}`]))) {
        if (text != null) dependsOn(key, join.options.entity, keyFromText(join, text));
      }
    }
  }
}

/** A row's xmin changes with every write, whoever makes it, so no version column is needed. */
function versionParts({ alias, metadata, virtuals }: Node): string[] {
  const row = quoted(alias);
  const identity = namesOf(metadata.primaryColumns).map((name) => `${row}.${quoted(name)}`);
  const computed = virtuals.map(({ query }) => `(${query?.(row)})`);
  return [metadata.tableType === 'view' ? `${row}::text` : `${row}.xmin`, ...identity, ...computed];
}

function versionOf(rows: readonly Raw[]): string {
  const versions = rows.map((row) => row[VERSION_COLUMN]);
  return versions.length === 1 ? String(versions[0]) : hash('sha1', versions.sort().join(), 'base64');
}

function byPlace(keys: readonly unknown[], raw: readonly Raw[]): Raw[][] {
  const groups = keys.map((): Raw[] => []);
  for (const row of raw) groups[row.place]?.push(row);
  return groups;
}

function junctionAlias(query: Query, { alias }: JoinedNode): string {
  return String(query.expressionMap.joinAttributes.find((join) => join.alias.name === alias)?.junctionAlias);
}
