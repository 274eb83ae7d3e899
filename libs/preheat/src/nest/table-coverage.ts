import { Logger } from '@nestjs/common';
import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import { tableLabel, type TableName, tableSql } from '../freshness/watch.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Postgres } from '../postgres/postgres.js';
import type { Clock } from '../time/clock.js';

const TIMEOUT = 30_000;
/** The pause before another try, for a table that a writer held, and for one that failed for any other reason. */
const RETRY_AFTER = { busy: 100, failed: 60_000 };

interface LeftOut {
  readonly name: string;
  readonly problem: string;
  readonly isBusy: boolean;
}

/**
 * Puts triggers on tables while the application runs. All that are asked for meanwhile share one short
 * transaction, which queues for no lock: a table that a writer holds is left for a later call.
 */
export class TableCoverage {
  private readonly logger = new Logger('Preheat');
  private readonly pending = new Map<string, Promise<boolean>>();
  private readonly retryAt = new Map<string, number>();
  private readonly warned = new Set<string>();
  private next: { readonly tables: TableName[]; readonly done: Promise<void> } | undefined;
  private latest: Promise<void> = Promise.resolve();

  constructor(
    private readonly feed: Feed,
    private readonly postgres: Postgres,
    private readonly clock: Clock,
  ) {}

  /** Never rejects. */
  cover(table: TableName): Promise<boolean> | boolean {
    const id = tableSql(table);
    if (this.clock.elapsed() < (this.retryAt.get(id) ?? 0)) return false;
    const covering = this.pending.get(id) ?? this.join(table, id);
    this.pending.set(id, covering);
    return covering;
  }

  private async join(table: TableName, id: string): Promise<boolean> {
    this.retryAt.delete(id);
    this.next ??= { tables: [], done: (this.latest = outsideLoads(() => this.runAfter(this.latest))) };
    this.next.tables.push(table);
    await this.next.done;
    this.pending.delete(id);
    return !this.retryAt.has(id);
  }

  private async runAfter(earlier: Promise<void>): Promise<void> {
    await earlier;
    await setImmediate();
    const tables = this.next?.tables ?? [];
    this.next = undefined;
    const leftOut = await this.install(tables.map(tableSql));
    if (leftOut.size < tables.length) await this.feed.catchUp();
    for (const table of tables) {
      const id = tableSql(table);
      const fault = leftOut.get(id);
      const isUnseen = !fault && table.schema !== undefined && !this.feed.table(id);
      if (fault || isUnseen)
        this.retryAt.set(id, this.clock.elapsed() + RETRY_AFTER[fault?.isBusy ? 'busy' : 'failed']);
      if (!fault || fault.isBusy || this.warned.has(id)) continue;
      this.warned.add(id);
      this.logger.warn(`No trigger could be put on ${tableLabel(table)}: ${fault.problem}`);
    }
  }

  private async install(ids: readonly string[]): Promise<Map<string, LeftOut>> {
    const sql = 'SELECT name, problem, is_busy AS "isBusy" FROM preheat.cover($1)';
    const leftOut = await this.postgres
      .transaction<LeftOut[]>((query) => query<LeftOut>(sql, [ids]), TIMEOUT)
      .catch((error: unknown): LeftOut[] =>
        ids.map((name) => ({ name, problem: messageOf(error), isBusy: false })),
      );
    return new Map(leftOut.map((table) => [table.name, table]));
  }
}
