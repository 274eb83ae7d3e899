import { beforeAll, beforeEach, expect, it } from '@jest/globals';
import type pg from 'pg';
import { DataSource, In } from 'typeorm';
import { Cache, Cached, type LoadContext } from 'nestjs-preheat';
import { createDatabase } from '../../support/index.js';
import { type App, methodApps } from './app.js';
import { Article, Author, BLOG_ENTITIES, Tag, TAGGED_BLOG } from './blog-entities.js';

const { start, commit, warnings, database, closeLater, newPool } = methodApps(TAGGED_BLOG);
const byId = <T extends { id: number }>(rows: T[]) => new Map(rows.map((row) => [row.id, row]));
let dataSource: DataSource;
let replicaPool: pg.Pool;

@Cached({ name: 'with-author', watch: Article })
class WithAuthor extends Cache<number, Article> {
  override async load(ids: readonly number[], { manager }: LoadContext<number>) {
    return byId(await manager.find(Article, { where: { id: In(ids) }, relations: { author: true } }));
  }
}

@Cached({ name: 'with-tags', watch: Article, joins: [Tag] })
class WithTags extends Cache<number, Article> {
  override async load(ids: readonly number[], { manager }: LoadContext<number>) {
    return byId(await manager.find(Article, { where: { id: In(ids) }, relations: { tags: true } }));
  }
}

@Cached({ name: 'comments', watch: Article, joins: ['comments'] })
class Comments extends Cache<number, number> {
  override async load(ids: readonly number[], { query, dependsOn }: LoadContext<number>) {
    const rows = await query<{ id: number; article_id: number }>(
      'SELECT * FROM comments WHERE article_id = ANY($1)',
      [ids],
    );
    for (const { id, article_id } of rows) dependsOn(article_id, 'comments', id);
    return new Map(ids.map((id) => [id, rows.filter((row) => row.article_id === id).length]));
  }
}

@Cached({ name: 'by-email', watch: { entity: Author, by: 'email' } })
class ByEmail extends Cache<string, string> {
  sql = '';

  override async load(emails: readonly string[], { query }: LoadContext<string>) {
    const rows = await query<Author>(this.sql, [emails.map((email) => email.toLowerCase())]);
    return new Map(
      emails.map((email) => [email, rows.find((row) => row.email === email.toLowerCase())!.name]),
    );
  }
}

@Cached({ name: 'through-a-cache', watch: Article })
class ThroughACache extends Cache<number, string> {
  constructor(private readonly articles: WithAuthor) {
    super();
  }

  override async load(ids: readonly number[]) {
    return new Map((await this.articles.getMany(ids)).map((article) => [article!.id, article!.author.name]));
  }
}

@Cached({ name: 'from-a-replica', watch: Author })
class FromAReplica extends Cache<number, Author> {
  override async load(ids: readonly number[]) {
    return byId((await replicaPool.query<Author>('SELECT * FROM authors WHERE id = ANY($1)', [ids])).rows);
  }
}

@Cached({ name: 'from-a-repository', watch: Author })
class FromARepository extends Cache<number, Author> {
  override async load(ids: readonly number[]) {
    return byId(await dataSource.getRepository(Author).findBy({ id: In(ids) }));
  }
}

@Cached({ name: 'declared', watch: { entity: Article, columns: ['title', 'author'] }, joins: [Author] })
class FullyDeclared extends Cache<number, Article> {
  override async load(ids: readonly number[], { manager, dependsOn }: LoadContext<number>) {
    const articles = await manager.find(Article, { where: { id: In(ids) }, relations: { author: true } });
    for (const { id, author } of articles) dependsOn(id, Author, author.id);
    return byId(articles);
  }
}

/** Each article's title, with that of the one before it. */
@Cached({ name: 'with-previous', watch: Article })
class WithPrevious extends Cache<number, string> {
  override async load(ids: readonly number[], { manager }: LoadContext<number>) {
    const own = await manager.findBy(Article, { id: In(ids) });
    const previous = byId(
      await manager.findBy(Article, { id: In(ids.filter((id) => id > 1).map((id) => id - 1)) }),
    );
    return new Map(own.map(({ id, title }) => [id, `${title} after ${previous.get(id - 1)?.title}`]));
  }
}

@Cached({ name: 'tag-count', watch: Article, joins: ['article_tags'] })
class TagCount extends Cache<number, number> {
  override async load([id = 0]: readonly number[], { query, dependsOn }: LoadContext<number>) {
    const rows = await query('SELECT * FROM article_tags WHERE article_id = $1', [id]);
    for (const row of rows) dependsOn(id, 'article_tags', row);
    return new Map([[id, rows.length]]);
  }
}

type Tagging = { article_id: number; tag_id: number };

@Cached({
  name: 'tagging',
  key: { article_id: 'integer', tag_id: 'integer' },
  watch: { table: 'article_tags' },
})
class Taggings extends Cache<Tagging, number> {
  conditionFor = (key: Tagging) => `article_id = ${key.article_id} AND tag_id = ${key.tag_id}`;

  override async load(keys: readonly Tagging[], { query }: LoadContext<Tagging>) {
    const rows = await query(`SELECT FROM article_tags WHERE ${keys.map(this.conditionFor).join(' OR ')}`);
    return new Map(keys.map((key) => [key, rows.length]));
  }
}

abstract class Timed extends Cache<number, number> {
  override async load(ids: readonly number[], { query }: LoadContext<number>) {
    await query('SELECT now() FROM articles WHERE id = ANY($1)', [ids]);
    return new Map(ids.map((id) => [id, id]));
  }
}
@Cached({ name: 'unvouched', watch: Article })
class Unvouched extends Timed {}
@Cached({ name: 'vouched', watch: Article, functions: { now: [] } })
class Vouched extends Timed {}
@Cached({ name: 'exact', watch: Article, exact: true })
class Exact extends Timed {}

let app: App;
beforeAll(async () => {
  // A database that no write reaches stands for a replica that lags.
  const replica = await createDatabase();
  await replica.query(TAGGED_BLOG);
  closeLater(() => replica.drop());
  replicaPool = newPool({ connectionString: replica.url });
  const replication = { master: { url: database().url }, slaves: [{ url: replica.url }] };
  dataSource = await new DataSource({ type: 'postgres', replication, entities: BLOG_ENTITIES }).initialize();
  closeLater(() => dataSource.destroy());
  const caches = [
    WithAuthor,
    WithTags,
    Comments,
    ByEmail,
    ThroughACache,
    FromAReplica,
    FromARepository,
    FullyDeclared,
    WithPrevious,
    TagCount,
    Taggings,
  ];
  app = await start([...caches, Unvouched, Vouched, Exact], { dataSource });
  // This installs the junction's trigger.
  await app.get(WithTags).get(3);
});
beforeEach(() => void warnings.splice(0));

/** Reads twice, which must take one load, and again after the write. */
async function afterWrite<K, V>(cache: Cache<K, V>, key: K, write: string) {
  await cache.get(key);
  expect((await cache.read(key)).source).toBe('memory');
  await commit(write);
  expect(warnings).toEqual([]);
  return cache.get(key);
}

it('keeps a relation fresh that is not among the joins', async () => {
  const article = await afterWrite(app.get(WithAuthor), 1, "UPDATE authors SET name = 'Amy' WHERE id = 1");

  expect(article?.author.name).toBe('Amy');
  expect(await app.dependencies('with-author', 1)).toEqual([
    'articles: the rows of this key',
    'authors.id: 1',
  ]);
});

it('keeps a forgotten junction table fresh', async () => {
  expect(
    (await afterWrite(app.get(WithTags), 1, 'INSERT INTO article_tags VALUES (1, 3)'))?.tags,
  ).toHaveLength(3);
});

it('sees a new row beside those that dependsOn named', async () => {
  expect(await afterWrite(app.get(Comments), 1, "INSERT INTO comments VALUES (2, 1, 'Second')")).toBe(2);
});

it('sees a new row that shares a part of its key with those that dependsOn named', async () => {
  expect(await afterWrite(app.get(TagCount), 3, 'INSERT INTO article_tags VALUES (3, 1)')).toBe(2);
});

it('takes rows for declared only if they were found by the whole of a composite key', async () => {
  const cache = app.get(Taggings);
  const keys = [1, 2, 3, 4, 5, 6].map((tag_id) => ({ article_id: 1, tag_id }));
  await cache.getMany(keys);
  expect(await app.dependencies('tagging', keys[0])).toEqual(['article_tags: the rows of this key']);

  cache.conditionFor = (key) => `article_id = ${key.article_id}`;

  const key = { article_id: 2, tag_id: 1 };
  expect(await afterWrite(cache, key, 'INSERT INTO article_tags VALUES (2, 3)')).toBe(1);
});

it("sees a change to a row that was read for one key, and is another key's in the same batch", async () => {
  await app.get(WithPrevious).getMany([1, 2]);

  expect(await afterWrite(app.get(WithPrevious), 2, "UPDATE articles SET title = 'Chai' WHERE id = 1")).toBe(
    'Coffee after Chai',
  );
});

it.each(['lower(email)', 'email'])(
  'sees a change to a row found by %s, under a key in another case',
  async (column) => {
    app.get(ByEmail).sql = `SELECT * FROM authors WHERE ${column} = ANY($1)`;
    await app.get(ByEmail).invalidateAll();

    const write = `UPDATE authors SET name = '${column}' WHERE id = 2`;
    expect(await afterWrite(app.get(ByEmail), 'Bob@example.com', write)).toBe(column);
  },
);

it('keeps what another cache gave fresh', async () => {
  expect(await afterWrite(app.get(ThroughACache), 2, "UPDATE authors SET name = 'Ava' WHERE id = 1")).toBe(
    'Ava',
  );
});

it('has an injected repository read from the primary', async () => {
  const author = await afterWrite(
    app.get(FromARepository),
    1,
    "UPDATE authors SET name = 'Ada' WHERE id = 1",
  );

  expect(author?.name).toBe('Ada');
});

it("keeps nothing that came from a replica's own pool, and says so", async () => {
  const cache = app.get(FromAReplica);

  expect([(await cache.read(1)).source, (await cache.read(1)).source]).toEqual(['database', 'database']);
  expect(warnings).toEqual([
    expect.stringMatching(/"from-a-replica" runs uncached, because it queries a replica/),
  ]);
});

it('adds nothing to a declaration that is complete', async () => {
  await app.get(FullyDeclared).getMany([1, 2, 3]);

  expect(await app.dependencies('declared', 1)).toEqual(['articles: the rows of this key', 'authors.id: 1']);
});

it('caches a loader that reads the clock only on its word', async () => {
  const sources: string[] = [];
  for (const cache of [Unvouched, Vouched, Exact].map((type) => app.get(type))) {
    await cache.get(1);
    sources.push((await cache.read(1)).source);
  }

  expect(sources).toEqual(['database', 'memory', 'memory']);
  expect(warnings).toEqual([
    expect.stringMatching(/"unvouched" runs uncached, because it calls now\(\).*exact: true/),
  ]);
});
