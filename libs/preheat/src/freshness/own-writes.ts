import { Injectable } from '@nestjs/common';
import { Database } from '../postgres/database.js';
import { ANY_EFFECT, ANY_TABLE, EffectMap } from '../postgres/effects.js';
import { outsideLoads } from '../postgres/load-context.js';
import { Postgres } from '../postgres/postgres.js';
import { withoutSpans } from '../postgres/without-spans.js';
import type { ClientObserver, WatchedClient } from '../postgres/watched-client.js';
import { Clock } from '../time/clock.js';
import { Feed } from './feed.js';
import { type TableName, tableSql } from './watch.js';

/** A trigger or a cascade that another process adds to an uncached table is noticed within this time. */
const MAP_LIFE = 10_000;

/** What one connection has run since it was last outside a transaction. */
interface Uncommitted {
  readonly tables: Set<string>;
  changesSchema: boolean;
  /** It has sent a COMMIT, after which it may have begun again. */
  commits: boolean;
}

/**
 * Watches the statements that the application runs, so that it reads its own writes: once one has committed, the
 * next read waits for a poll. It needs no AsyncLocalStorage, which would slow every promise in the process.
 */
@Injectable()
export class OwnWrites implements ClientObserver {
  private readonly uncommitted = new WeakMap<WatchedClient, Uncommitted>();
  private readonly committed = new WeakMap<WatchedClient, ReadonlySet<string>>();
  private readonly counts = new Map<string, number>();
  private map = new EffectMap();
  private mapped = { version: -1, at: -Infinity, isUnderWay: false };

  constructor(
    private readonly database: Database,
    private readonly postgres: Postgres,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  async start(): Promise<void> {
    this.database.watchers.observers.add(this);
    await this.readMap();
  }

  stop(): void {
    this.database.watchers.observers.delete(this);
  }

  /** How many of this process's statements have named the table as their target. */
  writesTo(table: TableName): number {
    return this.counts.get(tableSql(table)) ?? 0;
  }

  /** Whether the connection's last commit may have changed one of the tables. It says so once. */
  hasJustWritten(client: WatchedClient, tables: readonly TableName[]): boolean {
    const written = this.committed.get(client);
    this.committed.delete(client);
    if (!written) return false;
    return written.has(ANY_TABLE) || tables.some((table) => written.has(tableSql(table)));
  }

  onSent(client: WatchedClient, sql: string | undefined): void {
    const isCurrent = this.mapped.version === this.feed.schemaVersion;
    const effects = this.map.effectsOf(sql);
    if (!isCurrent || effects.changesSession) client.sessionKnownAt = undefined;
    const isOld = effects.tables.length > 0 && this.clock.elapsed() - this.mapped.at > MAP_LIFE;
    if (!isCurrent || isOld) void outsideLoads(() => this.readMap());

    let uncommitted = this.uncommitted.get(client);
    if (uncommitted) uncommitted.commits ||= effects.commits;
    if (effects.tables.length === 0) return;
    uncommitted ??= { tables: new Set(), changesSchema: false, commits: effects.commits };
    this.uncommitted.set(client, uncommitted);
    uncommitted.changesSchema ||= effects.changesSchema;
    for (const table of effects.targets) this.counts.set(table, (this.counts.get(table) ?? 0) + 1);
    for (const table of isCurrent ? effects.tables : ANY_EFFECT.tables)
      if (table === ANY_TABLE || this.feed.hasTrigger(table)) uncommitted.tables.add(table);
  }

  onEnded(client: WatchedClient, hasFailed: boolean): void {
    const uncommitted = this.uncommitted.get(client);
    if (!uncommitted) return;
    const { status } = client.driver;
    const isInTransaction = status === 'T' || status === 'E';
    // After an error, pg has yet to hear how the transaction stands.
    if (isInTransaction && !hasFailed && !uncommitted.commits) return;
    if (uncommitted.changesSchema) this.feed.noteSchemaChange();
    else if (uncommitted.tables.size > 0) this.feed.noteCommit();
    this.committed.set(client, uncommitted.tables);
    if (client.isBusy) return;
    // Where the driver cannot tell, only a COMMIT shows that no transaction is left.
    const isOver = status ? !isInTransaction && !hasFailed : uncommitted.commits;
    if (isOver) this.uncommitted.delete(client);
    uncommitted.commits = false;
  }

  private async readMap(): Promise<void> {
    if (this.mapped.isUnderWay) return;
    this.mapped.isUnderWay = true;
    const version = this.feed.schemaVersion;
    try {
      this.map = await this.postgres.run(({ query }) => withoutSpans(() => EffectMap.read(query)));
      this.mapped.version = version;
      this.mapped.at = this.clock.elapsed();
    } catch {
      // The next statement tries again. Until then, any write counts for every table.
    } finally {
      this.mapped.isUnderWay = false;
    }
  }
}
