import { randomInt } from 'node:crypto';
import type { ObjectLiteral } from 'typeorm';
import { UnavailableError } from '../errors.js';
import {
  type Change,
  ChangeLog,
  type History,
  type LoggedChange,
  type Mark,
  type Poll,
} from '../freshness/change-log.js';
import { NO_SCHEMA, type Schema } from '../freshness/schema.js';
import { tableSql } from '../freshness/watch.js';
import type { Entity, WatchedTable } from '../tables/watched-table.js';
import { differs, idOf, isOf, isVisible } from './rows.js';

/** An insert has no `before`, and a delete no `after`. Rows go by the entity's property names. */
export interface RowChange {
  readonly entity: Entity;
  readonly before?: ObjectLiteral;
  readonly after?: ObjectLiteral;
}

/** A change log with no Postgres behind it. Several instances can share one, as they would a database. */
export class MemoryChangeLog extends ChangeLog {
  readonly isInstalled = false;
  /** While false, polls and invalidations fail as they do in an outage. */
  isReachable = true;
  private readonly watches = new Map<string, WatchedTable>();
  private schema = NO_SCHEMA;
  private epoch = newEpoch();
  /** A transaction's id is its index here. */
  private transactions: LoggedChange[][] = [];

  /** One transaction, which logs what the triggers of the instances started so far would. */
  commit(...rows: RowChange[]): void {
    const watches = [...this.watches.values()];
    this.record(
      rows.flatMap((row) =>
        watches.filter((watch) => isOf(watch, row.entity)).flatMap((watch) => triggered(watch, row)),
      ),
    );
  }

  /** As after a crash or a restore: history is lost, and no earlier stamp counts. */
  beginEpoch(): void {
    this.epoch = newEpoch();
    this.transactions = [];
  }

  async open(watches: readonly WatchedTable[]): Promise<void> {
    for (const watch of watches) this.watches.set(watch.name, watch);
    this.schema = schemaOf([...this.watches.values()]);
  }

  async poll(cursor: Poll | undefined): Promise<Poll> {
    this.checkReach();
    const changes = cursor?.epoch === this.epoch ? this.transactions.slice(cursor.position).flat() : 'lost';
    return { ...this.markAt(this.transactions.length), epoch: this.epoch, schema: this.schema, changes };
  }

  async history(upTo: Poll): Promise<History> {
    if (upTo.epoch !== this.epoch) return { start: upTo, steps: [] };
    const changes = this.transactions.slice(0, upTo.position).flat();
    return { start: this.markAt(0), steps: [{ mark: upTo, changes }] };
  }

  /** A poll here never has too many changes. */
  async readBacklog(): Promise<void> {}

  /** Commits at once, since there is no transaction to join. */
  async append(change: Change): Promise<void> {
    this.checkReach();
    this.record([change]);
  }

  async tidy(): Promise<boolean> {
    return false;
  }

  async close(): Promise<void> {}

  private record(changes: readonly Change[]): void {
    const xid = this.transactions.length;
    this.transactions.push(changes.map((change) => ({ ...change, xid })));
  }

  private markAt(position: number): Mark {
    return {
      snapshot: `${position}:${position}:`,
      position,
      xmin: position,
      xmax: position,
      fingerprints: {},
    };
  }

  private checkReach(): void {
    if (!this.isReachable) throw new UnavailableError('The change log is out of reach.');
  }
}

const newEpoch = () => randomInt(1, 2 ** 48);

/** The tables' triggers are in place, but log no lines: changes come under the watches' own names. */
function schemaOf(watches: readonly WatchedTable[]): Schema {
  const tables = new Map(watches.map(({ table }) => [tableSql(table), table]));
  return {
    ...NO_SCHEMA,
    tables: [...tables].map(([trigger, { schema, name }]) => ({
      schema: schema ?? '',
      name,
      isOnSearchPath: schema === undefined,
      trigger,
      layout: { id: '', watches: watches.map((watch) => watch.name), keys: [], columns: {} },
      fingerprint: '',
      storage: '',
      parts: [],
      primaryKey: [],
      columns: [],
    })),
  };
}

function triggered(watch: WatchedTable, { before, after }: RowChange): Change[] {
  if (before && after && !differs(watch, before, after)) return [];
  const [oldId, newId] = [before, after].map((row) => row && idOf(watch, row));
  const isGone = oldId !== newId || !after || !isVisible(watch, after);
  const changeOf = (id: string | undefined, gone: boolean) =>
    id === undefined ? [] : [{ topic: watch.name, keys: [id], gone }];
  return [...changeOf(oldId, isGone), ...changeOf(newId === oldId ? undefined : newId, false)];
}
