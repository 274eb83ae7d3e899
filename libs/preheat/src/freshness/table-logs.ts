import type { ChangeMemory } from './change-memory.js';
import type { TriggeredTable } from './schema.js';
import { TableLog } from './table-log.js';
import { tableSql } from './watch.js';

const NONE: readonly TableLog[] = [];

/** Several logs for each key. */
class Index {
  private readonly logs = new Map<string, readonly TableLog[]>();

  get(key: string): readonly TableLog[] {
    return this.logs.get(key) ?? NONE;
  }

  set(key: string, log: TableLog, isListed: boolean): void {
    const logs = isListed ? this.get(key).concat(log) : this.get(key).filter((other) => other !== log);
    if (logs.length > 0) this.logs.set(key, logs);
    else this.logs.delete(key);
  }
}

/** The log of each table that has our trigger. After DDL, only the tables that it changed are indexed again. */
export class TableLogs {
  /** By quoted name. */
  readonly byId = new Map<string, TableLog>();
  /** Partitions and children too. */
  readonly byPart = new Index();
  /** A child that stops inheriting keeps its parent's trigger, so one can serve several tables. */
  readonly byTrigger = new Index();
  /** The tables that share their name with one in another schema. */
  readonly namesakes = new Set<string>();
  private readonly byBareName = new Index();
  private readonly byTable = new Map<TriggeredTable, TableLog>();

  constructor(private readonly memory: ChangeMemory) {}

  /** A table that has not changed must be the same object. Gives the others, whose logs have yet to be told. */
  update(tables: readonly TriggeredTable[]): [TriggeredTable, TableLog][] {
    const current = new Set(tables);
    const changed = tables
      .filter((table) => !this.byTable.has(table))
      .map((table): [TriggeredTable, TableLog] => [
        table,
        this.byId.get(tableSql(table)) ?? new TableLog(table, this.memory),
      ]);
    for (const [table, log] of this.byTable) if (!current.has(table)) this.index(table, log, false);
    for (const [table, log] of changed) this.index(table, log, true);
    return changed;
  }

  private index(table: TriggeredTable, log: TableLog, isListed: boolean): void {
    if (isListed) {
      this.byId.set(log.id, log);
      this.byTable.set(table, log);
    } else {
      this.byId.delete(log.id);
      this.byTable.delete(table);
    }
    for (const part of table.parts) this.byPart.set(tableSql(part), log, isListed);
    this.byTrigger.set(table.trigger, log, isListed);
    this.byBareName.set(table.name, log, isListed);

    this.namesakes.delete(log.id);
    const [first, second] = this.byBareName.get(table.name);
    if (first && !second) this.namesakes.delete(first.id);
    if (first && second && isListed) this.namesakes.add(first.id).add(log.id);
  }
}
