import { Injectable } from '@nestjs/common';
import type pg from 'pg';
import { Feed } from '../freshness/feed.js';
import { Checkout } from '../postgres/checkout.js';
import { Database } from '../postgres/database.js';
import { outsideLoads } from '../postgres/load-context.js';
import { Postgres } from '../postgres/postgres.js';
import type { StatementListener } from '../postgres/watched-pool.js';
import { Clock } from '../time/clock.js';
import { ANY_TABLE, isOneSelect, targetsOf, WriteMap } from './writes.js';

/** A trigger or a cascade that another process adds to an uncached table is noticed within this time. */
const MAP_LIFE = 10_000;

/**
 * Watches the statements that the application runs on its pool, so that it reads its own writes:
 * once one has committed, the next read waits for a poll. It needs no AsyncLocalStorage, which
 * would slow every promise in the process.
 */
@Injectable()
export class OwnWrites {
  /** The connections that are inside a transaction, each with the cached tables that it has written to. */
  private readonly transactions = new Map<pg.PoolClient, ReadonlySet<string>>();
  /** The same for those that have run anything but plain reads since they were last idle. */
  private readonly followed = new WeakMap<pg.PoolClient, Set<string>>();
  private map: WriteMap | undefined;
  private mapped = { version: -1, at: -Infinity, isUnderWay: false };

  constructor(
    private readonly database: Database,
    private readonly postgres: Postgres,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  get hasTransactions(): boolean {
    return this.transactions.size > 0;
  }

  /** A load could then get no connection until one of them ends, and its caller may be inside one. */
  get transactionsFillThePool(): boolean {
    return this.hasTransactions && this.transactions.size >= this.database.pool.options.max;
  }

  /** Whether an open transaction has written to one of the tables. */
  hasUncommitted(tables: ReadonlySet<string>): boolean {
    for (const written of this.transactions.values()) {
      for (const table of written)
        if (table === ANY_TABLE || tables.has(table) || tables.has(ANY_TABLE)) return true;
    }
    return false;
  }

  /** The application's functions that the SQL calls, and that may write. */
  writersCalledBy(sql: string): string[] {
    return this.map?.writersCalledBy(sql) ?? [];
  }

  async start(): Promise<void> {
    this.database.listeners.add(this.onStatement);
    await this.readMap();
  }

  stop(): void {
    this.database.listeners.delete(this.onStatement);
  }

  private readonly onStatement: StatementListener = (client, sql) => {
    // Most statements are plain reads, which cost no more than this test.
    if (sql !== undefined && isOneSelect(sql) && !this.map?.callsWriter(sql)) return;
    this.noteStatement(sql, this.followed.get(client) ?? this.follow(client));
  };

  /** Follows a connection until it is idle outside a transaction. Gives the set of tables that it has written to. */
  private follow(client: pg.PoolClient): Set<string> {
    const { connection } = client as Partial<pg.Client>;
    const written = new Set<string>();
    this.followed.set(client, written);
    let isInTransaction = false;

    const onReady = ({ status }: { status: string }) => {
      isInTransaction = status !== 'I';
      // No caller can be inside a load's transaction.
      if (isInTransaction && !Checkout.of(client)) this.transactions.set(client, written);
      if (isInTransaction) return;
      this.transactions.delete(client);
      if (written.size > 0) this.feed.noteCommit();
    };
    // Not at a commit, since the statements that are queued behind it were noted already.
    const onDrain = () => {
      if (isInTransaction) return;
      connection?.off('readyForQuery', onReady);
      client.off('drain', onDrain).off('end', onEnd);
      this.followed.delete(client);
    };
    const onEnd = () => onReady({ status: 'I' });

    // Ahead of pg's own listener, which hands the result to the application.
    connection?.prependListener('readyForQuery', onReady);
    client.on('drain', onDrain).on('end', onEnd);
    return written;
  }

  private noteStatement(sql: string | undefined, written: Set<string>): void {
    if (sql === undefined) return void written.add(ANY_TABLE);
    const isCurrent = this.mapped.version === this.feed.schemaVersion;
    const tables = this.map?.tablesChangedBy(sql) ?? targetsOf(sql);
    if (isCurrent && tables.length === 0) return;
    for (const table of tables) {
      const id = isCurrent && table !== ANY_TABLE ? this.feed.table(table)?.id : ANY_TABLE;
      if (id !== undefined) written.add(id);
    }
    if (!isCurrent || this.clock.elapsed() - this.mapped.at > MAP_LIFE)
      void outsideLoads(() => this.readMap());
  }

  private async readMap(): Promise<void> {
    if (this.mapped.isUnderWay) return;
    this.mapped.isUnderWay = true;
    const version = this.feed.schemaVersion;
    try {
      this.map = await this.postgres.run(({ query }) => WriteMap.read(query));
      this.mapped.version = version;
      this.mapped.at = this.clock.elapsed();
    } catch {
      // The next statement tries again. Until then, any write counts for every table.
    } finally {
      this.mapped.isUnderWay = false;
    }
  }
}
