import { input, type Obstacle } from '../dependencies/obstacles.js';

const passing = (reason: string): Obstacle => ({ kind: 'passing', reason });

/** Why a statement went straight to Postgres, where its SQL is not the reason. */
export const BYPASS = {
  notARead: { kind: 'effect', reason: 'it runs a statement that writes, locks rows or changes its session.' },
  cursor: input('it reads through a cursor, a stream or in binary.'),
  oldDriver: input('its pg-native is too old to tell of transactions. Upgrade it.'),
  temporaryTables: input('its connection has temporary tables.'),
  oldStrings: input('its connection has standard_conforming_strings off.'),
  // As after a restart, until a connection of our own has met the new server.
  otherServer: passing("its connection leads to a standby, or to another server than PreheatModule's."),
  relativeTime: input("it sends a time that moves, such as 'now'."),
  readsSetting: input(
    'it reads a setting of its connection, which can differ between callers. Put that in its `key`, ' +
      'and say so with `functions: { current_setting: [] }`.',
  ),
  noTable: passing('it reads no table.'),
  inTransaction: passing('it reads inside a transaction.'),
  queued: passing('it was sent while its connection was busy, or had not prepared it.'),
  notAsked: passing('it is outside a cached method.'),
  switchedOff: passing('caching is switched off for it.'),
  feedDown: passing('the change feed is down.'),
  notAnalyzed: passing('it has not been analyzed yet.'),
  afterWrite: passing('it follows a write to its table.'),
  seldomHits: passing('it seldom comes twice, or its rows seldom stay the same.'),
  tooLarge: passing('its result or its parameters are very large.'),
  failed: passing('one of its statements failed.'),
  noPrimary: passing('the primary had no connection to spare.'),
  ownFault: passing('the cache failed.'),
} satisfies Record<string, Obstacle>;
