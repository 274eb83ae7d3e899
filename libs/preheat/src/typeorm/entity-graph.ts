import type { DataSource, EntityMetadata } from 'typeorm';
import { SetupError } from '../errors.js';
import { tableNamed } from '../tables/table-watch.js';
import type { EntityWatchOptions } from '../tables/watched-table.js';
import { type Column, type EntityWatch, metadataOf, watchedColumns, watchEntity } from './entity-watch.js';

type Relation = EntityMetadata['relations'][number];

/** Paths such as `'comments.author'`, or an object as TypeORM's `find` takes: `{ comments: { author: true } }`. */
export type Relations = readonly string[] | { readonly [property: string]: boolean | Relations };

/** An entity in the default loader's query. */
export interface Node {
  readonly alias: string;
  readonly metadata: EntityMetadata;
  /** The `@VirtualColumn`s that are loaded with it. */
  readonly virtuals: readonly Column[];
}

export interface JoinedNode extends Node {
  readonly parent: Node;
  readonly relation: Relation;
  /** A relation that only a `@RelationId` reads is joined to learn its rows, and is not loaded. */
  readonly isSelected: boolean;
  readonly links: Link[];
}

/** An entry depends on those rows of `join` whose key is in these columns, of the parent or of the junction. */
export interface Link {
  readonly join: EntityWatch;
  readonly source: 'parent' | 'junction';
  readonly columns: readonly Column[];
}

export function relationPaths(relations: Relations): string[] {
  if (Array.isArray(relations)) return relations as string[];
  return Object.entries(relations).flatMap(([property, nested]) => {
    if (typeof nested === 'boolean') return nested ? [property] : [];
    const paths = relationPaths(nested as Relations);
    return paths.length > 0 ? paths.map((path) => `${property}.${path}`) : [property];
  });
}

/** All that the default loader reads for one entity, and the watches that keep it fresh. */
export class EntityGraph {
  readonly watch: EntityWatch;
  readonly root: Node;
  /** Parents come before their children. */
  readonly joined: JoinedNode[] = [];
  /** TypeORM reads some `@RelationId`s with a statement of their own. */
  isOneStatement = true;
  private readonly joinsByName = new Map<string, EntityWatch>();
  /** Joins that are read by SQL of the application's own, so that any of their rows may matter. */
  private readonly readFreely = new Set<EntityWatch>();

  constructor(
    options: EntityWatchOptions,
    paths: readonly string[],
    private readonly dataSource: DataSource,
  ) {
    const metadata = metadataOf(options.entity, dataSource);
    const given = watchEntity(options, dataSource);
    const columns = watchedColumns(given);
    // As with a column, what the watch leaves out is not loaded.
    const isWatched = (relation: Relation) =>
      relation.isWithJoinColumn
        ? relation.joinColumns.every((column) => columns.includes(column))
        : !options.columns;
    this.root = this.nodeOf('row', metadata, columns);
    this.expand(this.root, paths, [], isWatched);

    const needed = this.joined
      .filter(({ parent }) => parent === this.root)
      .flatMap(({ relation }) => [...metadata.primaryColumns, ...stepOf(relation).from]);
    // TypeORM 0.3 drops an entity whose loaded columns are all null. A relation's column is never loaded.
    const isByRelation = given.keyColumns.every(
      ({ name }) => metadata.findColumnWithDatabaseName(name)?.isVirtual,
    );
    if (isByRelation) needed.push(...metadata.primaryColumns);
    this.watch = watchEntity(options, dataSource, { needed });
  }

  get joins(): EntityWatch[] {
    return [...this.joinsByName.values()];
  }

  /** Whether an entry can be tied to single rows of this join. */
  canNarrow(join: EntityWatch): boolean {
    return !this.readFreely.has(join) && join.keyColumns.every(({ keyType }) => keyType);
  }

  private expand(
    parent: Node,
    paths: readonly string[],
    ancestors: readonly Relation[],
    isWatched: (relation: Relation) => boolean = () => true,
  ): void {
    const { metadata } = parent;
    const named = paths.map((path) => relationAt(metadata, path));
    const eager = metadata.eagerRelations.filter((one) => isWatched(one) && !ancestors.includes(one));
    const selected = new Set([...named.map(({ relation }) => relation), ...eager]);
    for (const relation of selected) {
      const rest = named.filter((one) => one.relation === relation).flatMap((one) => one.rest);
      this.expand(this.join(parent, relation, true), rest, [...ancestors, relation]);
    }

    for (const { relation, queryBuilderFactory } of metadata.relationIds) {
      // The id of a relation with a join column is in the row itself.
      if (relation.isWithJoinColumn) continue;
      this.isOneStatement = false;
      const node =
        this.joined.find((one) => one.parent === parent && one.relation === relation) ??
        this.join(parent, relation, false);
      if (queryBuilderFactory) for (const { join } of node.links) this.readFreely.add(join);
    }
  }

  private join(parent: Node, relation: Relation, isSelected: boolean): JoinedNode {
    const metadata = relation.inverseEntityMetadata;
    const { from, junction, to } = stepOf(relation);
    const links = junction
      ? [
          ...this.link(junction.metadata, junction.near, 'parent', from),
          ...this.link(metadata, to, 'junction', junction.far),
        ]
      : this.link(metadata, to, 'parent', from);
    const node = this.nodeOf(`r${this.joined.length}`, metadata, isSelected ? metadata.columns : []);
    const joined = { ...node, parent, relation, isSelected, links };
    this.joined.push(joined);
    return joined;
  }

  /** A view cannot be watched. The tables behind it are found when the loader's SQL runs. */
  private link(target: EntityMetadata, by: Column[], source: Link['source'], columns: Column[]): Link[] {
    return target.tableType === 'view' ? [] : [{ join: this.joinOn(target, by), source, columns }];
  }

  private nodeOf(alias: string, metadata: EntityMetadata, columns: readonly Column[]): Node {
    const virtuals = columns.filter((column) => column.isVirtualProperty && column.isSelect);
    const words = new Set(
      virtuals.flatMap(
        ({ query }) =>
          query?.('_')
            .toLowerCase()
            .match(/[\p{L}\d_$]+/gu) ?? [],
      ),
    );
    // A table too many only costs loads. One that is missed here is found when the loader's SQL runs.
    for (const other of this.dataSource.entityMetadatas) {
      if (other.tableType !== 'view' && words.has(tableNamed(other.tablePath).name.toLowerCase())) {
        this.readFreely.add(this.joinOn(other, other.primaryColumns));
      }
    }
    return { alias, metadata, virtuals };
  }

  /** Each goes by a name of its own, so that `dependsOn` can tell two joins of one table apart. */
  private joinOn(metadata: EntityMetadata, byColumns: readonly Column[]): EntityWatch {
    const entity = metadata.isJunction ? metadata.tablePath : metadata.target;
    const watch = watchEntity({ entity: entity as string }, this.dataSource, { byColumns });
    const join = this.joinsByName.get(watch.name) ?? { ...watch, options: { entity: watch.name } };
    this.joinsByName.set(watch.name, join);
    return join;
  }
}

/** The columns that lead from a row to its related rows, each paired with the next. */
function stepOf(relation: Relation) {
  const owner = relation.isOwning ? relation : (relation.inverseRelation ?? relation);
  const referenced = (columns: Column[]) => columns.flatMap((column) => column.referencedColumn ?? []);
  const { joinColumns, inverseJoinColumns, junctionEntityMetadata: metadata } = owner;
  if (metadata) {
    const [near, far] = relation.isOwning
      ? [joinColumns, inverseJoinColumns]
      : [inverseJoinColumns, joinColumns];
    return { from: referenced(near), junction: { metadata, near, far }, to: referenced(far) };
  }
  return relation.isOwning
    ? { from: joinColumns, to: referenced(joinColumns) }
    : { from: referenced(joinColumns), to: joinColumns };
}

/** The relation that a path begins with. Within an embedded object, its own name has dots. */
function relationAt(metadata: EntityMetadata, path: string): { relation: Relation; rest: string[] } {
  const relation = metadata.relations.find(({ propertyPath }) => `${path}.`.startsWith(`${propertyPath}.`));
  if (!relation) {
    const known = metadata.relations.map(({ propertyPath }) => propertyPath).join(', ') || 'none';
    throw new SetupError(`${metadata.name} has no relation "${path}" to load. It has: ${known}.`);
  }
  const rest = path.slice(relation.propertyPath.length + 1);
  return { relation, rest: rest ? [rest] : [] };
}
