import { Redis } from 'ioredis';

/** Every peer remembers an absent key as this. */
export const ABSENT = '';

/** Values are finished JSON or HTML, so that no peer parses or serializes a product to answer. */
export interface Source {
  one(key: string): Promise<string>;
  /** One query. Absent keys are left out. */
  many(keys: string[]): Promise<Map<string, string>>;
}

export interface CacheSettings {
  name: string;
  source: Source;
  redisUrl: string;
  maxItems: number;
  ttlMs: number;
  /** Reload an entry in the background when it is hit with less than this to live. */
  refreshMs?: number;
  /** Whether memory will be asked for entries that it took over from Redis. */
  rereadsFromRedis: boolean;
}

export interface PeerCache {
  get(key: string): string | Promise<string>;
  /** The values that exist, in any order. */
  getMany(keys: string[]): Promise<string[]>;
  invalidate(key: string): Promise<unknown>;
}

export type Adapter = (settings: CacheSettings) => PeerCache | Promise<PeerCache>;

/** A product's JSON begins `{"id":"42"`. */
export const idOf = (json: string) => json.slice(7, json.indexOf('"', 7));

export function connectRedis(url: string): Redis {
  return new Redis(url, { enableAutoPipelining: true }).on('error', () => {}); // Commands reject too.
}

/** A batch read for peers that have none with a loader: one query and one write for all that was not held. */
export async function fillGaps(
  keys: string[],
  held: (string | undefined)[],
  source: Source,
  store: (entries: { key: string; value: string }[]) => Promise<unknown>,
): Promise<string[]> {
  const found = held.filter((value): value is string => Boolean(value));
  const gaps = keys.filter((_, index) => held[index] === undefined);
  if (gaps.length === 0) return found;

  const loaded = await source.many(gaps);
  await store(gaps.map((key) => ({ key, value: loaded.get(key) ?? ABSENT })));
  return [...found, ...loaded.values()];
}
