import { Injectable, Logger } from '@nestjs/common';
import { messageOf, SetupError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { HOW_TO_INSTALL } from '../freshness/postgres-change-log.js';
import { tableLabel, type TableName, tableSql, type Watch } from '../freshness/watch.js';
import { Settings } from '../settings.js';
import { Postgres } from '../postgres/postgres.js';
import { type Install, SCHEMA_SQL, triggersSql } from './install-sql.js';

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
  private readonly covering = new Map<string, Promise<boolean>>();

  constructor(
    private readonly feed: Feed,
    private readonly postgres: Postgres,
    private readonly settings: Settings,
  ) {}

  /** Starts the feed, and fails if a cache could not be kept fresh. */
  async start(definitions: readonly Needs[]): Promise<void> {
    if (this.settings.install) {
      const caches = definitions.map(({ name, triggered }) => ({ cache: name, watches: triggered }));
      await this.run(SCHEMA_SQL, { installer: INSTALLER, caches, tables: [] }).catch((error: unknown) => {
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

  /** With `install: true`, gives these tables a trigger. False if that is off, or if it failed. */
  async cover(tables: readonly TableName[]): Promise<boolean> {
    if (!this.settings.install) return false;
    return (await Promise.all(tables.map((table) => this.coverOnce(table)))).every(Boolean);
  }

  /** A failure is remembered, so that each call of a method does not try again. */
  private coverOnce(table: TableName): Promise<boolean> {
    const id = tableSql(table);
    const covering = this.covering.get(id) ?? this.coverNow(table, id);
    this.covering.set(id, covering);
    return covering;
  }

  private async coverNow(table: TableName, id: string): Promise<boolean> {
    try {
      await this.run('', { installer: INSTALLER, caches: [], tables: [table] });
      await this.feed.catchUp();
      if (table.schema !== undefined && !this.feed.table(id)) return false;
      this.covering.delete(id);
      return true;
    } catch (error) {
      new Logger('Preheat').warn(`No trigger could be put on ${tableLabel(table)}: ${messageOf(error)}`);
      return false;
    }
  }

  private async run(schemaSql: string, install: Install): Promise<void> {
    const sql = schemaSql + triggersSql(install, { isStrict: true });
    await this.postgres.transaction((query) => query(sql), TIMEOUT);
  }
}
