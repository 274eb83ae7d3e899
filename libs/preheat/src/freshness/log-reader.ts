import { randomInt } from 'node:crypto';
import { UnavailableError } from '../errors.js';
import { ON_A_STANDBY, ZERO_ON_PRIMARY } from '../postgres/primary.js';
import { CatalogCheck, type Versions } from './catalog-check.js';
import { type Catalog, type Outdated, readCatalog } from './catalog.js';
import type { LoggedChange, Poll } from './change-log.js';
import { type FeedConnection, literals } from './feed-connection.js';
import { fingerprintsOf } from './fingerprints.js';
import { markRow, toMark } from './marks.js';
import type { Watch } from './watch.js';

export interface PostgresPoll extends Poll {
  readonly schema: Catalog;
  /** A server that has started since is not the one that this poll read. */
  readonly serverStart: number;
}

interface Status {
  readonly isStandby?: true;
  readonly epoch: number | null;
  readonly snapshot: string;
  readonly serverStart: number;
  readonly time: number;
}

interface Row extends Versions {
  readonly news: string | null;
  readonly status?: Status;
}

/**
 * Polls the change log. Most polls are light: one short query, which reads only the log. Some also check the
 * epoch and the catalog, in the same query. Only if those have changed does a poll take more.
 */
export class LogReader {
  private check: CatalogCheck | undefined;

  constructor(
    private readonly connection: FeedConnection,
    private readonly watches: readonly Watch[],
    private readonly secondsToLog: number,
  ) {}

  async poll(
    cursor: PostgresPoll | undefined,
    checksSchema: boolean,
    inUse: ReadonlySet<string>,
  ): Promise<PostgresPoll> {
    if (!cursor) return this.startOver(undefined);
    if (this.check?.catalog !== cursor.schema || this.check.inUse !== inUse)
      this.check = new CatalogCheck(cursor.schema, inUse, this.watches);
    const { check } = this;
    const row = await this.ask(
      cursor,
      checksSchema,
      check.filesSql + (checksSchema ? check.versionsSql : ''),
    );
    const poll = follow(cursor, row);
    if (!poll) return this.startOver(cursor);
    const outdated = check.judge(row, poll.snapshot);
    if (!outdated) return poll;

    // The snapshot comes last. With an earlier one, another instance's entry from before the DDL would seem to be from after it.
    const schema = await this.readCatalog(cursor.schema, outdated);
    const later = follow(cursor, await this.ask(cursor, true, ''));
    return later ? { ...later, schema, fingerprints: fingerprintsOf(schema) } : this.startOver(cursor);
  }

  private async ask(cursor: PostgresPoll, withStatus: boolean, columns: string): Promise<Row> {
    const { epoch, serverStart, position, snapshot } = cursor;
    const [row] = await this.connection.query<Row>(
      `SELECT preheat.poll(${epoch}, ${serverStart}, ${position}, '${snapshot}') AS news` +
        `${withStatus ? ', preheat.status() AS status' : ''}${columns}`,
    );
    return row ?? { news: null };
  }

  /** For the first poll, and when the log cannot tell what has changed since the last. */
  private async startOver(cursor: PostgresPoll | undefined): Promise<PostgresPoll> {
    await this.readStatus();
    const catalog = await this.readCatalog();
    const schema = { ...catalog, version: catalog.version + (cursor?.schema.version ?? 0) };
    const fingerprints = fingerprintsOf(schema);
    let status = await this.readStatus();
    const mark = toMark({ snapshot: status.snapshot, fingerprints });
    if (status.epoch === null || (status.epoch === cursor?.epoch && mark.position < cursor.position)) {
      const firstMark = markRow(randomInt(1, 2 ** 48), mark);
      await this.connection.query(
        `SELECT preheat.start_epoch(${literals(status.epoch)}, ${firstMark}, ${this.secondsToLog})`,
      );
      status = await this.readStatus();
    }
    const { epoch, snapshot, serverStart, time } = status;
    if (epoch === null) throw new UnavailableError('Postgres restarted again.');
    return {
      ...toMark({ snapshot, fingerprints }),
      epoch,
      serverStart,
      time,
      checkedAt: time,
      schema,
      changes: 'lost',
    };
  }

  /** A pooler that balances reads could have a standby describe an older schema. */
  private readCatalog(known?: Catalog, outdated?: Outdated): Promise<Catalog> {
    return readCatalog((sql) => this.connection.query(`SELECT ${ZERO_ON_PRIMARY}; ${sql}`), known, outdated);
  }

  private async readStatus(): Promise<Status> {
    const [row] = await this.connection.query<{ status: Status }>('SELECT preheat.status() AS status');
    if (row && !row.status.isStandby) return row.status;
    // The next connection may find the primary.
    await this.connection.close();
    throw new UnavailableError(ON_A_STANDBY);
  }
}

/** `undefined` if the answer does not continue from the cursor. */
function follow(cursor: PostgresPoll, { news, status }: Row): PostgresPoll | undefined {
  if (news === null || (status && status.epoch !== cursor.epoch)) return undefined;
  const times = { time: status?.time, checkedAt: status?.time ?? cursor.checkedAt };
  if (news === cursor.snapshot) return { ...cursor, ...times, changes: [] };
  const space = news.indexOf(' ');
  const mark = toMark({ snapshot: news.slice(0, space), fingerprints: cursor.fingerprints });
  if (mark.position < cursor.position) return undefined;
  const json = news.slice(space + 1);
  return { ...cursor, ...mark, ...times, changes: json ? (JSON.parse(json) as LoggedChange[]) : 'too many' };
}
