import { EntitySchema } from 'typeorm';
import { type CacheOptions, preheatSql } from 'nestjs-preheat';
import { Feed } from '../../../libs/preheat/src/freshness/feed.js';
import { CacheRegistry } from '../../../libs/preheat/src/nest/cache-registry.js';
import { Item, Maker, Part } from './entities.js';
import { cleanUpLater } from './fleet.js';
import { cacheOf, ownApps, start } from './own-app.js';

export const Label = new EntitySchema({ name: 'labels', columns: { id: { type: 'text', primary: true } } });
export const LISTED = { entity: Item, ignore: ['views'], visible: { listed: true } };
export const BY_MAKER = { entity: Item, by: 'makerId', columns: ['price'] };

/** For tests of what a write makes the feed say. The tests of one file share a database. */
export function watchedTables() {
  const { database, tablesOf } = ownApps();

  const session = async () => {
    const client = await database().connect();
    cleanUpLater(() => client.end());
    return client;
  };

  /** Items 1 and 2, then `sql`, then the triggers of these watches, and an instance that follows them. */
  const watching = async (joins: NonNullable<CacheOptions['joins']>, sql = '') => {
    const dataSource = await tablesOf({ entities: [Item, Maker, Part, Label] });
    await database().query(`INSERT INTO items (id) VALUES (1), (2); ${sql}`);
    const Things = cacheOf({ key: 'integer', joins });
    Things.prototype.load = () => Promise.resolve(new Map());
    const { up } = preheatSql(dataSource, [Things]);
    await database().query(up);
    const app = await start([Things], { dataSource });
    const feed = app.get(Feed);
    const topics = app.get(CacheRegistry).paths[0]!.definition.triggered.map((watch) => feed.topic(watch));
    const writer = await session();

    const heard: string[] = [];
    topics[0]?.listen(({ keys, gone }) =>
      heard.push(...(keys ?? ['every key']).map((key) => `${key}${gone ? ' gone' : ''}`)),
    );
    /** Commits on one session that stays open. Gives the feed's stamp from before. */
    const commit = async (statements: string) => {
      await feed.catchUp();
      const before = feed.stamp;
      heard.length = 0;
      await writer.query(statements);
      await feed.catchUp();
      return before;
    };
    /** What the first watch hears of one transaction. */
    const newsOf = (statements: string) => commit(statements).then(() => [...heard]);
    return { app, feed, topics, up, writer, commit, newsOf };
  };
  return { database, session, watching };
}
