import { Entry } from '../../cache/entry.js';
import type { ReadPath } from '../../cache/read-path.js';
import { messageOf } from '../../errors.js';
import type { Feed } from '../../freshness/feed.js';
import type { RedisStore } from '../../stores/redis.js';
import type { Ranking } from '../../warmup/ranking.js';
import { firstFew } from '../first-few.js';
import { probe } from '../probe.js';
import { type Finding, findingsOf } from './finding.js';

/** For each cache: this many of its top keys, of those in memory, and of those drawn from Redis. */
const SAMPLE = 100;
const DRAWS = 1_000;

const { ok, skipped, fault } = findingsOf('entries');

/** Compares a sample of the entries that would be served with what their loaders give now. */
export async function checkEntries(
  paths: readonly ReadPath[],
  ranking: Ranking,
  redis: RedisStore,
  feed: Feed,
): Promise<Finding[]> {
  const drawn = await drawKeys(redis);
  const faults: Finding[] = [];
  let total = 0;
  for (const path of paths.filter(promisesToMatch)) {
    try {
      const ids = [...(await ranking.top(path, SAMPLE)), ...idsInMemory(path), ...idsAmong(drawn, path)];
      const { compared, wrong } = await compare(path, [...new Set(ids)], feed);
      total += compared;
      if (wrong.length > 0) faults.push(mismatch(path, wrong));
    } catch (error) {
      faults.push(
        fault(`Cache "${path.name}" cannot load: ${messageOf(error)}`, 'Mend its loader or its tables.'),
      );
    }
  }
  if (faults.length > 0) return faults;
  if (total > 0) return [ok(`${total} cached entries agree with the database.`)];
  return [skipped('No valid entry was found in Redis or in the memory of this process.')];
}

/** Other caches may differ from the database for a while by design. */
const promisesToMatch = ({ definition }: ReadPath) =>
  definition.triggered.length > 0 || definition.policy === 'version';

/**
 *     take the entries → load the rows → poll the feed → judge
 *
 * A commit that the load saw is known to the poll. So an entry that is still valid and yet differs
 * was not overtaken by a writer: it is wrong.
 */
async function compare(path: ReadPath, ids: readonly string[], feed: Feed) {
  const found = [...ids.map((id) => path.memory.get(id)), ...(await path.redis.read(ids, 'background'))];
  const held = found.filter((entry) => entry instanceof Entry);
  const truths = await probe(
    path,
    held.map(({ id }) => id),
  );
  const pairs = truths.map((truth, at) => ({ entry: held[at] as Entry, truth }));
  await feed.catchUp();
  const valid = pairs.filter(
    ({ entry, truth }) =>
      feed.failure === undefined &&
      entry.version === truth.version &&
      path.judge.isUsable(entry) &&
      entry.expiresAt === truth.expiresAt,
  );
  const wrong = valid.filter(({ entry, truth }) => !entry.hasSameValueAs(truth));
  return { compared: valid.length, wrong: [...new Set(wrong.map(({ entry }) => entry.id))] };
}

function mismatch({ name }: ReadPath, ids: readonly string[]): Finding {
  return fault(
    `Cache "${name}" differs from the database at ${firstFew(ids.map((id) => JSON.stringify(id)))}.`,
    'Invalidate the cache. Then see that its watches, or its version, cover all that its loader reads.',
  );
}

/** Unlike SCAN, this costs the same however large Redis is. */
async function drawKeys(redis: RedisStore): Promise<(string | null)[]> {
  const draw = await redis.attempt('background', (client) =>
    Promise.all(Array.from({ length: DRAWS }, () => client.randomkey())),
  );
  return [...new Set(draw)];
}

function idsAmong(keys: readonly (string | null)[], { redis }: ReadPath): string[] {
  const idAt = redis.keyOf('').length - 1;
  return keys
    .flatMap((key) => (key !== null && redis.keyOf(key.slice(idAt, -1)) === key ? [key.slice(idAt, -1)] : []))
    .slice(0, SAMPLE);
}

function idsInMemory({ memory }: ReadPath): string[] {
  const ids: string[] = [];
  for (const { id } of memory.values()) if (ids.push(id) === SAMPLE) break;
  return ids;
}
