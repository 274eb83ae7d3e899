import type { LoggedChange, Mark } from './change-log.js';
import type { ChangeMemory } from './change-memory.js';
import type { Dependency } from './dependency.js';
import { Alterations } from './fingerprints.js';
import {
  faultOf,
  findTable,
  NO_SCHEMA,
  outdatedColumns,
  type Schema,
  type TriggeredTable,
} from './schema.js';
import { EVERY_TOPIC } from './sql/change-log-sql.js';
import { everythingIn, type Sighting, type Stamp } from './stamp.js';
import type { TableLog } from './table-log.js';
import { TableLogs } from './table-logs.js';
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
  unreported: readonly Unreported[] = [];
  watches: readonly Watch[] = [];
  private readonly keyed = new Map<Watch, Watch>();
  private readonly byName = new Map<string, Topic>();
  private readonly tables: TableLogs;
  private readonly outdated = new WeakSet<TableLog>();

  constructor(
    private readonly inUse: TablesInUse,
    private readonly memory: ChangeMemory,
  ) {
    this.tables = new TableLogs(memory);
  }

  get namesakes(): ReadonlySet<string> {
    return this.tables.namesakes;
  }

  get all(): Topic[] {
    return [
      ...new Set([...this.byName.values(), ...[...this.tables.byId.values()].flatMap((log) => log.topics)]),
    ];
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

  find(id: string): TableLog | undefined {
    return this.tables.byId.get(id) ?? this.tables.byPart.get(id).at(-1);
  }

  table(id: string): TableLog | undefined {
    const log = this.find(id);
    if (log) for (const used of [id, log.id]) this.inUse.use(used, this.schema.isCheckedInFull);
    return log?.isIntact ? log : undefined;
  }

  since(kind: 'changed' | 'gone', stamp: Stamp, { topic: name, column, values }: Dependency): boolean {
    const log = this.tables.byId.get(name);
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
    const tables = this.tables.byTrigger.get(name);
    return tables.length > 0 ? tables.flatMap((log) => log.topics) : [this.byName.get(name) ?? []].flat();
  }

  /** Call it before `apply`, with the schema of the same poll. Gives the tables whose trigger has just turned out to be outdated. */
  describe(schema: Schema): TriggeredTable[] {
    if (schema === this.schema) return [];
    if (schema.version !== this.schema.version) this.schemaVersion++;
    this.schema = schema;
    this.findUnreported();
    const watched = new Map(this.watches.map((watch) => [watch, findTable(schema, watch.table)]));
    const outdated: TriggeredTable[] = [];
    for (const [table, log] of this.tables.update(schema.tables)) {
      const watches = this.watches.filter((watch) => watched.get(watch) === table);
      log.describe(table, new Map(watches.map((watch) => [this.withKey(watch, table), this.get(watch)])));
      const lacksWatch = watches.some(({ name }) => !table.layout.watches.includes(name));
      if (!lacksWatch && outdatedColumns(table).length === 0) this.outdated.delete(log);
      else if (!this.outdated.has(log)) {
        this.outdated.add(log);
        outdated.push(table);
      }
    }
    for (const [watch, table] of watched)
      this.get(watch).isReported =
        table !== undefined && this.tables.byId.get(tableSql(table))?.isIntact === true;
    return outdated;
  }

  /** Returns the topics in which TRUNCATE or DDL may have changed anything. */
  apply(from: Mark, to: Mark, changes: readonly LoggedChange[]): Topic[] {
    this.record(changes, to.position);
    if (from.fingerprints === to.fingerprints) return [];
    const alterations = new Alterations(from, to);
    const ofWatches = this.watches.map((watch) => this.get(watch));
    const ofTables = [...this.tables.byId.values()]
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
      const tables = this.tables.byTrigger.get(topic);
      if (tables.length > 0) for (const log of tables) log.record(keys, sighting);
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
