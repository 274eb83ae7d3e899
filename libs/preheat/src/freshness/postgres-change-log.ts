import { Injectable } from '@nestjs/common';
import { randomInt } from 'node:crypto';
import type { EntityManager } from 'typeorm';
import { SetupError, UnavailableError } from '../errors.js';
import { Settings } from '../settings.js';
import { ON_A_STANDBY, Postgres } from '../stores/postgres.js';
import { Clock } from '../time/clock.js';
import {
  type Change,
  ChangeLog,
  type History,
  type LoggedChange,
  type Mark,
  type Poll,
} from './change-log.js';
import { FeedConnection } from './feed-connection.js';
import { MAX_KEYS_PER_TRANSACTION } from './trigger-sql.js';
import { tableSql, type Watch } from './watch.js';

/** More rows than this are cheaper to treat as "anything may have changed". */
const MAX_ROWS = 100_000;
const HISTORY_TIME_LIMIT = 500;
const TIDY_TIMEOUT = 60_000;
const MARKS_PER_RETENTION = 60;

export const HOW_TO_INSTALL =
  'Add a migration, `export class Preheat<timestamp> extends preheatMigration([YourCache]) {}`, and run it; ' +
  'or run the SQL that `npx preheat sql` prints.';

const POLL = 'SELECT preheat.poll($1, $2, $3, $4, $5) AS report';
const MARK_ROW = 'ROW($1, $2, $3, $4, now())::preheat.marks';

interface Report {
  isStandby?: true;
  epoch: number | null;
  lineage: string;
  snapshot: string;
  time: number;
  floor: number | null;
  fingerprints: Mark['fingerprints'];
  changes: LoggedChange[] | null;
}

@Injectable()
export class PostgresChangeLog extends ChangeLog {
  isInstalled = false;
  databaseName = '';
  private watches: readonly Watch[] = [];

  constructor(
    private readonly connection: FeedConnection,
    private readonly postgres: Postgres,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    super();
  }

  async open(watches: readonly Watch[], isNeeded: boolean): Promise<void> {
    this.watches = watches;
    const identity = `SELECT to_regproc('preheat.poll') IS NOT NULL AS "isInstalled", pg_is_in_recovery() AS "isStandby",
      (pg_control_system()).system_identifier AS server, current_database() AS name`;
    type Identity = { isInstalled: boolean; isStandby: boolean; server: string; name: string };
    const [polled] = await this.connection.query<Identity>(identity);
    if (polled?.isStandby) throw new SetupError(ON_A_STANDBY);
    const [loaded] = await this.postgres.query<Identity>(identity, [], TIDY_TIMEOUT);

    if (polled?.server !== loaded?.server || polled?.name !== loaded?.name) {
      throw new SetupError(
        "feed.url leads to another database than the DataSource's. Point both at the same one.",
      );
    }
    this.databaseName = polled?.name ?? '';
    this.isInstalled = polled?.isInstalled ?? false;
    if (isNeeded && !this.isInstalled)
      throw new SetupError(`The change log is not installed. ${HOW_TO_INSTALL}`);
  }

  async poll(cursor: Poll | undefined): Promise<Poll> {
    if (!this.isInstalled) return this.pollClockOnly();
    let report = await this.report(cursor);
    const fell = cursor && report.epoch === cursor.epoch && toMark(report).position < cursor.position;
    if (report.epoch === null || report.floor === null || fell) {
      const firstMark = markRow(randomInt(1, 2 ** 48), toMark(report));
      await this.connection.query(`SELECT preheat.begin_epoch($5, $6, ${MARK_ROW})`, [
        ...firstMark,
        report.epoch,
        report.lineage,
      ]);
      report = await this.report(undefined);
    }
    if (report.epoch === null || report.floor === null)
      throw new UnavailableError('Postgres restarted again.');
    const isPruned = !cursor || cursor.position < report.floor;
    return {
      ...toMark(report),
      epoch: report.epoch,
      time: report.time,
      changes: isPruned ? undefined : (report.changes ?? undefined),
    };
  }

  /** Walks back from mark to mark, until the rows or the time run out. */
  async history(upTo: Poll): Promise<History> {
    if (!this.isInstalled) return { start: upTo, steps: [] };
    const giveUpAt = this.clock.elapsed() + HISTORY_TIME_LIMIT;
    const marks = await this.connection.query<Pick<Mark, 'snapshot' | 'fingerprints'>>(
      'SELECT snapshot::text, fingerprints FROM preheat.marks WHERE epoch = $1 AND position < $2 ORDER BY position DESC',
      [upTo.epoch, upTo.position],
    );
    const steps: History['steps'][number][] = [];
    let start: Mark = upTo;
    let rowsLeft = MAX_ROWS;
    for (const earlier of marks.map(toMark)) {
      // No row comes back if the mark, and so what it leads to, was pruned meanwhile.
      const [step] = await this.connection.query<{ changes: LoggedChange[] | null }>(
        'SELECT preheat.changes_between(snapshot, $3, $4) AS changes FROM preheat.marks WHERE epoch = $1 AND position = $2',
        [upTo.epoch, earlier.position, start.snapshot, rowsLeft],
      );
      if (!step?.changes) break;
      steps.push({ mark: start, changes: step.changes });
      start = earlier;
      rowsLeft -= step.changes.reduce((rows, { keys }) => rows + (keys?.length ?? 1), 0);
      if (this.clock.elapsed() > giveUpAt) break;
    }
    return { start, steps: steps.reverse() };
  }

  async append({ topic, keys, gone }: Change, manager?: EntityManager): Promise<void> {
    if (!this.isInstalled) throw new SetupError(`Invalidating needs the change log. ${HOW_TO_INSTALL}`);
    const sql = 'INSERT INTO preheat.changes (topic, key, gone) SELECT $1, unnest($2::text[]), $3';
    const parameters = [topic, keys && keys.length <= MAX_KEYS_PER_TRANSACTION ? keys : [null], gone];
    await (manager ?? this.postgres).query(sql, parameters);
  }

  async tidy(latest: Poll): Promise<void> {
    if (!this.isInstalled) return;
    const { retention } = this.settings.feed;
    const intervals = [retention / MARKS_PER_RETENTION, retention].map((time) => `${Math.round(time)} ms`);
    await this.postgres.query(
      `SELECT preheat.tidy(${MARK_ROW}, $5, $6)`,
      [...markRow(latest.epoch, latest), ...intervals],
      TIDY_TIMEOUT,
    );
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async report(cursor: Poll | undefined): Promise<Report> {
    const triggers = this.watches.map((watch) => watch.name);
    const tables = this.watches.map((watch) => tableSql(watch.table));
    const [row] = await this.connection.query<{ report: Report }>(POLL, [
      cursor?.epoch,
      cursor?.snapshot,
      triggers,
      tables,
      MAX_ROWS,
    ]);
    if (row && !row.report.isStandby) return row.report;
    this.postgres.recheckConnections();
    // The next connection may find the primary.
    await this.connection.close();
    throw new UnavailableError(ON_A_STANDBY);
  }

  /** With no log, a poll still tells the time, and which database the entries in Redis must be from. */
  private async pollClockOnly(): Promise<Poll> {
    const [row] = await this.connection.query<{ epoch: number; time: number }>(
      `SELECT hashtext((pg_control_system()).system_identifier || current_database()) AS epoch,
        extract(epoch FROM clock_timestamp())::float8 * 1000 AS time`,
    );
    return {
      ...toMark({ snapshot: '1:1:', fingerprints: {} }),
      epoch: row?.epoch ?? 0,
      time: row?.time,
      changes: [],
    };
  }
}

/** A snapshot reads `xmin:xmax:ids in progress`. */
function toMark({ snapshot, fingerprints }: Pick<Mark, 'snapshot' | 'fingerprints'>): Mark {
  const [xmin, xmax, inProgress] = snapshot.split(':');
  const position = Number(xmax) - (inProgress ? inProgress.split(',').length : 0);
  return { snapshot, fingerprints, position, xmin: Number(xmin), xmax: Number(xmax) };
}

const markRow = (epoch: number, mark: Mark) => [
  epoch,
  mark.position,
  mark.snapshot,
  JSON.stringify(mark.fingerprints),
];
