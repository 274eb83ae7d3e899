import type { LoggedChange, Mark } from './change-log.js';
import type { ChangeMemory } from './change-memory.js';
import type { Dependency } from './dependency.js';
import { Alterations } from './fingerprints.js';
import { faultOf, findTable, NO_SCHEMA, type Schema, type TriggeredTable } from './schema.js';
import { EVERY_TOPIC } from './sql/change-log-sql.js';
import { everythingIn, type Sighting, type Stamp } from './stamp.js';
import { TableLog } from './table-log.js';
import type { TablesInUse } from './tables-in-use.js';
import { Topic } from './topic.js';
import { tableSql, type Watch } from './watch.js';

export interface Unreported {
  readonly watch: Watch;
  readonly fault: string;
}

/** All that this instance knows of what has changed: one topic for each watch, logged column and cache. */
export class Topics {
  schema: Schema = NO_SCHEMA;
  schemaVersion = 0;
  namesakes: ReadonlySet<string> = new Set();
  unreported: readonly Unreported[] = [];
  watches: readonly Watch[] = [];
  private readonly keyed = new Map<Watch, Watch>();
  private readonly byName = new Map<string, Topic>();
  private tables = new Map<string, TableLog>();
  /** Partitions and children too. */
  private tablesByPart = new Map<string, TableLog>();
  /** A child that stops inheriting keeps its parent's trigger, so one can serve several tables. */
  private tablesByTrigger = new Map<string, TableLog[]>();

  constructor(
    private readonly inUse: TablesInUse,
    private readonly memory: ChangeMemory,
  ) {}

  get all(): Topic[] {
    return [...new Set([...this.byName.values(), ...[...this.tables.values()].flatMap((log) => log.topics)])];
  }

  watch(watches: readonly Watch[]): void {
    this.watches = watches;
    for (const watch of watches) this.get(watch).isReported = false;
    this.findUnreported();
  }

  get(subject: Watch | string): Topic {
    const name = typeof subject === 'string' ? subject : subject.name;
    const topic = this.byName.get(name) ?? new Topic(name, this.memory, { isDeclared: true });
    this.byName.set(name, topic);
    return topic;
  }

  table(id: string): TableLog | undefined {
    const log = this.tables.get(id) ?? this.tablesByPart.get(id);
    if (log) for (const used of [id, log.id]) this.inUse.use(used, this.schema.isCheckedInFull);
    return log?.isIntact ? log : undefined;
  }

  since(kind: 'changed' | 'gone', stamp: Stamp, { topic: name, column, values }: Dependency): boolean {
    const log = this.tables.get(name);
    if (log && !this.inUse.use(name, this.schema.isCheckedInFull)) return true;
    const topic = log?.isIntact ? log.topicOf(column) : this.byName.get(name);
    if (!topic?.isReported) return true;
    if (values) topic.demand.noteAsked();
    const sightings = topic[kind];
    return sightings.since(stamp, null) && (values?.some((value) => sightings.since(stamp, value)) ?? true);
  }

  /** The topics that the log's rows of this name can concern. */
  fedBy(name: string): Topic[] {
    if (name === EVERY_TOPIC) return this.all;
    return (
      this.tablesByTrigger.get(name)?.flatMap((log) => log.topics) ?? [this.byName.get(name) ?? []].flat()
    );
  }

  /** Call it before `apply`, with the schema of the same poll. */
  describe(schema: Schema): void {
    if (schema === this.schema) return;
    if (schema.version !== this.schema.version) this.schemaVersion++;
    this.schema = schema;
    this.findUnreported();
    const known = this.tables;
    this.tables = new Map();
    this.tablesByPart = new Map();
    this.tablesByTrigger = new Map();
    const uses = new Map<string, number>();
    for (const { name } of schema.tables) uses.set(name, (uses.get(name) ?? 0) + 1);
    this.namesakes = new Set(schema.tables.filter(({ name }) => uses.get(name) !== 1).map(tableSql));
    for (const watch of this.watches) this.get(watch).isReported = false;
    const watched = new Map(this.watches.map((watch) => [watch, findTable(schema, watch.table)]));
    for (const table of schema.tables) {
      const earlier = known.get(tableSql(table));
      const log = earlier ?? new TableLog(table, this.memory);
      const watches = this.watches.filter((watch) => watched.get(watch) === table);
      if (earlier?.table !== table)
        log.describe(table, new Map(watches.map((watch) => [this.withKey(watch, table), this.get(watch)])));
      for (const watch of watches) this.get(watch).isReported = log.isIntact;
      this.tables.set(log.id, log);
      for (const part of table.parts) this.tablesByPart.set(tableSql(part), log);
      this.tablesByTrigger.set(table.trigger, [...(this.tablesByTrigger.get(table.trigger) ?? []), log]);
    }
  }

  /** Returns the topics in which TRUNCATE or DDL may have changed anything. */
  apply(from: Mark, to: Mark, changes: readonly LoggedChange[]): Topic[] {
    this.record(changes, to.position);
    if (from.fingerprints === to.fingerprints) return [];
    const alterations = new Alterations(from, to);
    const ofWatches = this.watches.map((watch) => this.get(watch));
    const ofTables = [...this.tables.values()]
      .filter(({ id, table }) => alterations.concern(id, table))
      .flatMap((log) => log.topics);
    const altered = [...new Set([...ofTables, ...(alterations.hasRedefined ? ofWatches : [])])];
    const unreported = ofWatches.filter((topic) => !topic.isReported);
    voidAll([...altered, ...unreported], everythingIn(to));
    return altered;
  }

  record(changes: readonly LoggedChange[], position: number): void {
    for (const { topic, keys, gone, xid } of changes) {
      const sighting = { position, xid };
      const tables = this.tablesByTrigger.get(topic);
      if (tables) for (const log of tables) log.record(keys, sighting);
      else for (const fed of this.fedBy(topic)) fed.record(keys, gone, sighting);
    }
  }

  private findUnreported(): void {
    this.unreported = this.watches.flatMap((watch) => {
      const fault = faultOf(this.schema, watch.table);
      return fault === undefined ? [] : { watch, fault };
    });
  }

  /** A cache goes on using the primary key that it started with, whatever DDL does later. */
  private withKey(watch: Watch, { primaryKey }: TriggeredTable): Watch {
    const keyed = this.keyed.get(watch) ?? (watch.by.length > 0 ? watch : { ...watch, by: primaryKey });
    this.keyed.set(watch, keyed);
    return keyed;
  }
}

export function voidAll(topics: Iterable<Topic>, sighting: Sighting): void {
  for (const topic of topics) topic.record(null, true, sighting);
}
