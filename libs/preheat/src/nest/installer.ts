import { Injectable } from '@nestjs/common';
import { messageOf, SetupError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { HOW_TO_INSTALL } from '../freshness/postgres-change-log.js';
import { tableLabel, type TableName, type Watch } from '../freshness/watch.js';
import { Settings } from '../settings.js';
import { isReadOnlyRefusal } from '../postgres/outage.js';
import { Postgres } from '../postgres/postgres.js';
import { Clock } from '../time/clock.js';
import { SCHEMA_SQL, triggersSql } from './install-sql.js';
import { TableCoverage } from './table-coverage.js';

/** Longer than an install waits for its locks. */
const TIMEOUT = 150_000;
const INSTALLER = 'install: true';

interface Needs {
  readonly name: string;
  readonly policy: string;
  readonly isMethod?: boolean;
  readonly triggered: readonly Watch[];
}

export function distinctWatches(caches: readonly Pick<Needs, 'triggered'>[]): Watch[] {
  const watches = caches.flatMap(({ triggered }) => triggered);
  return [...new Map(watches.map((watch) => [watch.name, watch])).values()];
}

/** Installs the triggers at boot. Without `install: true` it only checks. */
@Injectable()
export class Installer {
  private readonly coverage: TableCoverage;

  constructor(
    private readonly feed: Feed,
    private readonly postgres: Postgres,
    private readonly settings: Settings,
    clock: Clock,
  ) {
    this.coverage = new TableCoverage(feed, postgres, clock);
  }

  /** Starts the feed, and fails if a cache could not be kept fresh. */
  async start(definitions: readonly Needs[]): Promise<void> {
    if (this.settings.install) {
      const caches = definitions.map(({ name, triggered }) => ({ cache: name, watches: triggered }));
      const sql = SCHEMA_SQL + triggersSql({ installer: INSTALLER, caches, tables: [] }, { isStrict: true });
      await this.postgres
        .transaction((query) => query(sql), TIMEOUT)
        .catch((error: unknown) => {
          if (isReadOnlyRefusal(error)) return;
          throw new SetupError(`install: true failed. ${messageOf(error)}`, { cause: error });
        });
    }
    // A cached method can do without it: it runs uncached, and names the tables that need a trigger.
    const needsLog = definitions.some(({ policy, isMethod }) => policy === 'event' && !isMethod);
    await this.feed.start(distinctWatches(definitions), needsLog);

    const [missing] = this.feed.unreported;
    if (!missing) return;
    const { watch, fault } = missing;
    const owner = definitions.find(({ triggered }) => triggered.includes(watch));
    throw new SetupError(
      `Cache "${owner?.name}" needs a trigger on ${tableLabel(watch.table)}. ${fault} ${HOW_TO_INSTALL}`,
    );
  }

  /** With `install: true`, gives these tables a trigger. False if that is off, if it failed, or if a writer holds one just now. */
  async cover(tables: readonly TableName[]): Promise<boolean> {
    if (!this.settings.install) return false;
    return (await Promise.all(tables.map(async (table) => this.coverage.cover(table)))).every(Boolean);
  }
}
