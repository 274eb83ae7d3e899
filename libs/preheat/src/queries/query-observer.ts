import { Injectable, Logger } from '@nestjs/common';
import type { Entry } from '../cache/entry.js';
import { sendsRelativeTime } from '../dependencies/times.js';
import { Feed } from '../freshness/feed.js';
import { OwnWrites } from '../freshness/own-writes.js';
import { outsideLoads } from '../postgres/load-context.js';
import { BYPASS } from './bypasses.js';
import type { Answered } from './query-cache.js';
import { executionOf, QueryEntries } from './query-entries.js';
import type { Read } from './read.js';
import { Rows } from './rows.js';
import { Savings } from './savings.js';

/**
 * For `queries: 'observe'`. Each read goes to Postgres, and counts as a hit if an entry would have answered it.
 * Where a table has no trigger, an entry lasts until its rows differ, or until this process writes to a table
 * that it reads whole. Others' writes to such a table go unseen, so its figures are an upper bound.
 */
@Injectable()
export class QueryObserver {
  private readonly writesBefore = new WeakMap<Entry, number>();

  constructor(
    private readonly entries: QueryEntries,
    private readonly ownWrites: OwnWrites,
    private readonly savings: Savings,
    private readonly feed: Feed,
  ) {}

  async run(read: Read): Promise<Answered> {
    const { entries } = this;
    const { client, plan } = read;
    const id = read.id as string;
    const moment = entries.now();
    const { result, rows } = await Rows.record(client, () => client.send(...read.arguments));
    if (!rows) return { result, kind: 'bypass', obstacle: BYPASS.tooLarge };
    if (sendsRelativeTime(executionOf(read)))
      return { result, kind: 'bypass', obstacle: BYPASS.relativeTime };

    const dependencies = entries.dependenciesOf(read);
    const { uncovered } = dependencies;
    const readWhole = uncovered.filter((table) =>
      plan.findings?.analysis.scans.some((scan) => scan.table === table && scan.restrictions.length === 0),
    );
    const writes = readWhole.reduce((sum, table) => sum + this.ownWrites.writesTo(table), 0);
    const held = entries.held(id);
    const isSame = held !== undefined && rows.equals(held.decoded as Rows);
    if (held && isSame && (this.writesBefore.get(held) ?? 0) === writes) {
      plan.odds.noteHit();
      return { result, kind: 'hit' };
    }
    if (held && !isSame && uncovered.length === 0 && !client.isReplica)
      void outsideLoads(() => this.compare(read, held));
    if (uncovered.length === 0) void entries.keep(id, read, rows, moment);
    else
      this.writesBefore.set(
        entries.path.keep(id, { value: rows, dependencies: dependencies.list(), ...moment }),
        writes,
      );
    return { result, kind: 'miss' };
  }

  /** The rows may differ by a commit that the feed had yet to bring, which an exact read would have waited for. */
  private async compare({ sql }: Read, held: Entry): Promise<void> {
    await this.feed.catchUp();
    if (this.feed.failure !== undefined || !this.entries.path.judge.isUsable(held)) return;
    if (this.savings.noteDifference(sql.shape) === 1)
      new Logger('Preheat').warn(
        `The cache would have given other rows than Postgres for: ${sql.shape.label}`,
      );
  }
}
