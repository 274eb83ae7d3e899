import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { inParallel } from '../../harness/collections.js';
import { idsFrom, zipfIds } from '../../harness/keys.js';
import { type Article, type Blog, type Read, SIZE, type User } from './blog.js';
import type { Contender } from './contenders.js';

const PER_SECOND = 2_000;
const READS_PER_WRITE = 100;
const BOUND = 100;
const MIX: Read[] = [
  'article',
  'user',
  'article',
  'articlesOf',
  'article',
  'user',
  'article',
  'feed',
  'article',
  'user',
];
const KEYS: Record<Read, number> = {
  article: SIZE.articles,
  user: SIZE.users,
  articlesOf: SIZE.users,
  feed: SIZE.pages,
};

export interface Outcome {
  reads: number;
  /** Percentages. A lookup by key is any read but the feed. */
  hitsByKey: number;
  hitsOfFeed: number;
  oldAnswers: number;
}

export const read = (blog: Blog, name: Read, id: string) =>
  name === 'article' ? blog.article(`article-${id}`) : blog[name](Number(id));

/** Numbers that only grow, such as a row's revision, each with the time by which it was committed. */
class Ledger {
  private readonly commits = new Map<string, { value: number; at: number }[]>();

  note(fact: string, value: number): void {
    this.commits.set(fact, [...(this.commits.get(fact) ?? []), { value, at: performance.now() }]);
  }

  isOld(fact: string, value: number, readAt: number): boolean {
    return (
      this.commits.get(fact)?.some((commit) => commit.value > value && commit.at < readAt - BOUND) ?? false
    );
  }
}

/** Each returns the facts that it has changed. */
const WRITES: [sql: string, keys: number][] = [
  [
    `UPDATE articles SET revision = revision + 1 WHERE id = $1 RETURNING json_build_object('article ' || id, revision)`,
    SIZE.articles,
  ],
  [
    `UPDATE users SET revision = revision + 1 WHERE id = $1 RETURNING json_build_object('user ' || id, revision)`,
    SIZE.users,
  ],
  [
    `INSERT INTO articles (slug, title, body, "authorId") VALUES (gen_random_uuid(), 'New', 'Words', $1)
     RETURNING json_build_object('newest of ' || "authorId", id, 'newest', id)`,
    SIZE.users,
  ],
  [
    `INSERT INTO article_tags SELECT $1, min(id) FROM tags
     WHERE id NOT IN (SELECT "tagsId" FROM article_tags WHERE "articlesId" = $1)
     RETURNING json_build_object('tags of ' || $1, (SELECT count(*) + 1 FROM article_tags WHERE "articlesId" = $1))`,
    SIZE.articles,
  ],
];

function factsIn(name: Read, id: string, answer: unknown): [string, number][] {
  if (name === 'user') return [[`user ${id}`, (answer as User).revision]];
  const articles = [answer].flat() as (Pick<Article, 'id' | 'revision'> & Partial<Article>)[];
  const facts = articles.flatMap(({ id: own, revision, author, tags }) => [
    [`article ${own}`, revision],
    ...(author ? [[`user ${author.id}`, author.revision]] : []),
    ...(tags ? [[`tags of ${own}`, tags.length]] : []),
  ]) as [string, number][];
  const newest =
    name === 'articlesOf' ? `newest of ${id}` : name === 'feed' && id === '1' ? 'newest' : undefined;
  return newest ? [...facts, [newest, articles[0]?.id ?? 0]] : facts;
}

export async function readEverything(blog: Blog): Promise<void> {
  for (const [name, keys] of Object.entries(KEYS)) {
    // The first reads alone, since they may install triggers.
    await read(blog, name as Read, '1');
    await inParallel(idsFrom(1, keys), 4, async (id) => {
      await read(blog, name as Read, id);
    });
  }
}

/** Zipf reads at a steady rate, with Zipf writes by plain SQL from another connection. */
export async function runTraffic({ blog, queries }: Contender, seconds: number): Promise<Outcome> {
  const reads = seconds * PER_SECOND;
  const draws = new Map(Object.values(KEYS).map((keys) => [keys, zipfIds(reads + 1, keys)]));
  const writer = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 1 });
  const ledger = new Ledger();
  const before = { ...queries.misses };
  const start = performance.now();
  let oldAnswers = 0;

  await inParallel(idsFrom(1, reads).map(Number), 16, async (turn) => {
    const early = start + (turn * 1_000) / PER_SECOND - performance.now();
    if (early > 1) await sleep(early);
    if (turn % READS_PER_WRITE === 0) {
      const [sql, keys] = WRITES[(turn / READS_PER_WRITE) % WRITES.length] as (typeof WRITES)[number];
      const { rows } = await writer.query<[Record<string, number>]>({ text: sql, rowMode: 'array' }, [
        draws.get(keys)?.[turn - 1],
      ]);
      for (const [fact, value] of Object.entries(rows[0]?.[0] ?? {})) ledger.note(fact, value);
    }
    const name = MIX[turn % MIX.length] as Read;
    const [id = '', readAt] = [draws.get(KEYS[name])?.[turn], performance.now()];
    const facts = factsIn(name, id, await read(blog, name, id));
    if (facts.some(([fact, value]) => ledger.isOld(fact, value, readAt))) oldAnswers++;
  });
  await writer.end();

  const hits = (names: Read[]) => {
    const asked = (reads * MIX.filter((name) => names.includes(name)).length) / MIX.length;
    return 100 * (1 - names.reduce((sum, name) => sum + queries.misses[name] - before[name], 0) / asked);
  };
  return {
    reads,
    hitsByKey: hits(['article', 'user', 'articlesOf']),
    hitsOfFeed: hits(['feed']),
    oldAnswers,
  };
}
