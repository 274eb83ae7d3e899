import { Injectable } from '@nestjs/common';
import { SetupError } from '../errors.js';
import { Settings } from '../settings.js';
import { isReadOnlyRefusal } from '../postgres/outage.js';
import { Postgres } from '../postgres/postgres.js';
import { ON_A_STANDBY } from '../postgres/primary.js';
import { Clock } from '../time/clock.js';
import {
  type BacklogReader,
  type Change,
  ChangeLog,
  type History,
  MAX_INVALIDATED_KEYS,
  type Poll,
  type Runner,
} from './change-log.js';
import { FeedConnection, literals } from './feed-connection.js';
import { LogReader, type PostgresPoll } from './log-reader.js';
import { markRow, toMark } from './marks.js';
import { readBacklog } from './read-backlog.js';
import { readHistory } from './read-history.js';
import { NO_SCHEMA } from './schema.js';
import { leftToPrune } from './sql/change-log-sql.js';
import type { Watch } from './watch.js';

const WRITE_RETRY_PERIOD = 5_000;
const NO_TABLES: ReadonlySet<string> = new Set();
const SLOW_TIMEOUT = 60_000;
const MARKS_PER_RETENTION = 60;
/** How long the triggers go on logging after the last instance has stopped, at the least. */
const LOGGING_GRACE = 3_600_000;

export const HOW_TO_INSTALL =
  'Add a migration, `export class Preheat<timestamp> extends preheatMigration([YourCache]) {}`, and run it; ' +
  'or run the SQL that `npx nestjs-preheat sql` prints. In development, `install: true` does it at boot.';

export const INSTALLED = `to_regproc('preheat.status') IS NOT NULL`;

@Injectable()
export class PostgresChangeLog extends ChangeLog {
  isInstalled = false;
  private reader: LogReader | undefined;
  private beganReadOnly = false;
  private nextTryToWrite = 0;

  constructor(
    private readonly connection: FeedConnection,
    private readonly postgres: Postgres,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    super();
  }

  private get secondsToLog(): number {
    return Math.ceil(Math.max(LOGGING_GRACE, this.settings.feed.retention) / 1_000);
  }

  async open(watches: readonly Watch[], isNeeded: boolean): Promise<void> {
    const identity = `SELECT ${INSTALLED} AS "isInstalled", to_regclass('preheat.changes') IS NOT NULL AS "hasLog",
      pg_is_in_recovery() AS "isStandby", (pg_control_system()).system_identifier AS server, current_database() AS name,
      to_json(current_schemas(false))::text AS schemas, current_setting('transaction_read_only')::boolean AS "isReadOnly"`;
    type Identity = Record<'isInstalled' | 'hasLog' | 'isStandby' | 'isReadOnly', boolean> &
      Record<'server' | 'name' | 'schemas', string>;
    const [polled] = await this.connection.query<Identity>(identity);
    if (polled?.isStandby) throw new SetupError(ON_A_STANDBY);
    const [loaded] = await this.postgres.query<Identity>(identity, [], SLOW_TIMEOUT);

    if (polled?.server !== loaded?.server || polled?.name !== loaded?.name) {
      throw new SetupError(
        "feed.url leads to another database than the DataSource's. Point both at the same one.",
      );
    }
    // The application may set its search path on connecting. The feed must follow the tables that loaders read.
    if (loaded && loaded.schemas !== polled?.schemas)
      this.connection.useSearchPath(JSON.parse(loaded.schemas) as string[]);
    this.isInstalled = polled?.isInstalled ?? false;
    this.reader = this.isInstalled ? new LogReader(this.connection, watches, this.secondsToLog) : undefined;
    this.beganReadOnly = loaded?.isReadOnly ?? false;
    if (this.isInstalled || this.beganReadOnly) return;
    if (polled?.hasLog)
      throw new SetupError(`The change log is from an earlier version of nestjs-preheat. ${HOW_TO_INSTALL}`);
    if (isNeeded) throw new SetupError(`The change log is not installed. ${HOW_TO_INSTALL}`);
  }

  async poll(cursor: Poll | undefined, checksSchema = true, inUse = NO_TABLES): Promise<Poll> {
    if (!this.reader) return this.pollClockOnly(cursor, this.beganReadOnly);
    if (cursor?.isReadOnly && this.clock.elapsed() < this.nextTryToWrite)
      return this.pollClockOnly(cursor, true);
    try {
      const from = cursor?.isReadOnly ? undefined : (cursor as PostgresPoll | undefined);
      const poll = await this.reader.poll(from, checksSchema, inUse);
      if (poll.changes === 'lost') await this.readSecret();
      return poll;
    } catch (error) {
      if (!isReadOnlyRefusal(error)) throw error;
      this.nextTryToWrite = this.clock.elapsed() + WRITE_RETRY_PERIOD;
      // A session keeps the default that it began with.
      await this.connection.close();
      return this.pollClockOnly(cursor, true);
    }
  }

  async history(upTo: Poll): Promise<History> {
    if (!this.isInstalled || upTo.isReadOnly) return { start: upTo, steps: [] };
    return readHistory(this.connection, this.clock, upTo);
  }

  readBacklog(from: Poll, to: Poll, reader: BacklogReader): Promise<void> {
    return this.postgres.transaction((query) => readBacklog(query, from, to, reader), SLOW_TIMEOUT);
  }

  async append({ topic, keys, gone }: Change, runner?: Runner): Promise<void> {
    if (!this.settings.enabled) {
      // Other instances may be caching all the same.
      const hasLog = await this.postgres.query(`SELECT WHERE to_regclass('preheat.changes') IS NOT NULL`);
      if (hasLog.length === 0) return;
    } else if (!this.isInstalled)
      throw new SetupError(`Invalidating needs the change log. ${HOW_TO_INSTALL}`);
    const sql = 'INSERT INTO preheat.changes (topic, key, gone) SELECT $1, unnest($2::text[]), $3';
    const parameters = [topic, keys && keys.length <= MAX_INVALIDATED_KEYS ? keys : [null], gone];
    await (runner ?? this.postgres).query(sql, parameters);
  }

  async tidy(latest: Poll): Promise<boolean> {
    if (!this.isInstalled || latest.isReadOnly) return false;
    const { retention } = this.settings.feed;
    const intervals = [retention / MARKS_PER_RETENTION, retention].map((time) => `${Math.round(time)} ms`);
    const sql = `SELECT preheat.keep_logging(${this.secondsToLog}),
      preheat.tidy(${markRow(latest.epoch, latest)}, ${literals(...intervals)});
      ${leftToPrune(latest.epoch, literals(intervals[1]))}`;
    return (await this.postgres.transaction((query) => query(sql), SLOW_TIMEOUT)).length > 0;
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async readSecret(): Promise<void> {
    const [row] = await this.connection.query<{ hex: string }>('SELECT preheat.read_secret() AS hex');
    if (row && row.hex !== this.secret?.toString('hex')) this.secret = Buffer.from(row.hex, 'hex');
  }

  /** With no log, a poll still tells the time, and which database the entries in Redis must be from. */
  private async pollClockOnly(cursor: Poll | undefined, isReadOnly: boolean): Promise<Poll> {
    const [row] = await this.connection.query<{ epoch: number; time: number }>(
      `SELECT hashtext((pg_control_system()).system_identifier || current_database()) AS epoch,
        extract(epoch FROM clock_timestamp())::float8 * 1000 AS time`,
    );
    return {
      ...toMark({ snapshot: '1:1:', fingerprints: {} }),
      epoch: row?.epoch ?? 0,
      time: row?.time,
      isReadOnly,
      schema: NO_SCHEMA,
      changes: cursor?.schema === NO_SCHEMA ? [] : 'lost',
    };
  }
}
