import { Injectable } from '@nestjs/common';
import type pg from 'pg';
import type { Obstacle } from '../dependencies/obstacles.js';
import { UnavailableError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { examine, isExamined } from '../postgres/primary.js';
import { askOn, readSession, type Session } from '../postgres/session.js';
import { SideConnection } from '../postgres/side-connection.js';
import type { WatchedClient } from '../postgres/watched-client.js';
import { Settings } from '../settings.js';
import { BYPASS } from './bypasses.js';
import { classesOf, type ResultClasses } from './rows.js';

/** Postgres takes at most 100 arguments in one call, and each setting needs two. */
const MOST_SETTINGS = 50;

/** Finds out the session of each of the application's connections, when a read needs it and it may have changed. */
@Injectable()
export class Sessions {
  /** The connection that was last checked. */
  latest: WatchedClient | undefined;
  /** The application's own settings that any statement has been seen to read. */
  private readonly custom = new Set<string>();
  private readonly classes = new WeakMap<WatchedClient, ResultClasses>();
  private readonly onStandby = new WeakSet<WatchedClient>();

  constructor(
    private readonly side: SideConnection,
    private readonly feed: Feed,
    private readonly settings: Settings,
  ) {}

  /** New DDL may have given a harmless-looking statement a way to change it. */
  isKnown(client: WatchedClient): boolean {
    return client.sessionKnownAt === this.feed.schemaVersion;
  }

  /** One round trip, or two for a new connection. Call it while the client is held. */
  async check(client: WatchedClient, alsoCustom: readonly string[] = []): Promise<Session> {
    const version = this.feed.schemaVersion;
    for (const name of alsoCustom) if (this.custom.size < MOST_SETTINGS) this.custom.add(name);
    if (!client.isReplica && !isExamined(client.client) && !this.onStandby.has(client))
      await this.examine(client);
    const send = async (config: pg.QueryConfig) => {
      const result = await client.ask(config);
      this.classes.set(client, classesOf(result, client));
      return result;
    };
    client.session = await readSession(askOn(send), [...this.custom]);
    // What a transaction has set for itself goes when it ends.
    client.sessionKnownAt = client.driver.status === 'I' ? version : undefined;
    this.latest = client;
    return client.session;
  }

  classesOf(client: WatchedClient): ResultClasses {
    return this.classes.get(client) as ResultClasses;
  }

  /** For a connection whose session is known. */
  obstacleIn(client: WatchedClient): Obstacle | undefined {
    const { hasTemporaryTables, settings } = client.session as Session;
    const { status } = client.driver;
    if (status !== 'I') return status ? BYPASS.inTransaction : BYPASS.oldDriver;
    if (hasTemporaryTables) return BYPASS.temporaryTables;
    return settings.standard_conforming_strings === 'on' ? undefined : BYPASS.oldStrings;
  }

  /** Whether the feed tells of its data. A pooler that balances reads may have shown us a standby, which says nothing. */
  isOfOurDatabase(client: WatchedClient): boolean {
    const { server } = client.session as Session;
    return client.isReplica || (server === null ? !this.onStandby.has(client) : server === this.side.server);
  }

  private async examine(client: WatchedClient): Promise<void> {
    try {
      await examine(client.client, this.settings.feed.shareConnection, client.ask);
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      this.onStandby.add(client);
    }
  }
}
