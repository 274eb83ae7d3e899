import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { ChangeLog } from '../freshness/change-log.js';
import { Deployment } from '../postgres/deployment.js';
import { Postgres } from '../postgres/postgres.js';
import { Secrets } from './secrets.js';

const MOST_RECIPES = 10_000;
/** In characters. A call with larger arguments is seldom a hot one. */
export const LARGEST_RECIPE = 2_000;

interface Known<R> {
  readonly recipe: R;
  hits: number;
  /** A hit has saved a load since the last replay, and so has paid for another. */
  isPaidFor: boolean;
}

export interface RecipeFormat<R> {
  stringify(recipes: readonly R[]): string;
  /** `undefined` for one that cannot be used. */
  parse(text: string): (R | undefined)[];
}

/** Where lists of recipes are left. */
@Injectable()
export class RecipeStores {
  constructor(
    readonly secrets: Secrets,
    readonly postgres: Postgres,
    readonly deployment: Deployment,
    readonly log: ChangeLog,
  ) {}
}

/**
 * How to load the hot entries of one cache again, since their ids are hashes. The list is left in Postgres for the
 * next instance, sealed, because it holds parameters, and because what it says is run.
 */
export class Recipes<R> {
  private readonly known = new LRUCache<string, Known<R>>({ max: MOST_RECIPES });
  private hasNews = false;

  constructor(
    private readonly cache: string,
    private readonly format: RecipeFormat<R>,
    private readonly stores: RecipeStores,
  ) {}

  /** `make` is called if the id is new, and gives nothing for what should not be loaded again. */
  noteUse(id: string, make: () => R | undefined): void {
    const known = this.known.get(id);
    if (known) {
      known.hits++;
      known.isPaidFor = true;
      return;
    }
    const recipe = make();
    if (recipe === undefined) return;
    this.known.set(id, { recipe, hits: 1, isPaidFor: true });
    this.hasNews = true;
  }

  get(id: string): R | undefined {
    return this.known.peek(id)?.recipe;
  }

  /** As `get`, but only once for each time that it is paid for. So replays never add to what Postgres would have had. */
  take(id: string): R | undefined {
    const known = this.known.peek(id);
    if (!known?.isPaidFor) return undefined;
    known.isPaidFor = false;
    return known.recipe;
  }

  /** The most used first. */
  ids(limit: number): string[] {
    const all = [...this.known.entries()].sort(([, a], [, b]) => b.hits - a.hits);
    return all.slice(0, limit).map(([id]) => id);
  }

  async save(limit: number): Promise<void> {
    const { secrets, postgres, log } = this.stores;
    if (!this.hasNews || !log.secret || limit === 0) return;
    this.hasNews = false;
    const ids = this.ids(limit);
    const text = JSON.stringify([ids, this.format.stringify(ids.map((id) => this.get(id) as R))]);
    // What was hot last week gives way to what is hot now.
    for (const known of this.known.values()) known.hits = Math.ceil(known.hits / 2);
    const sealed = secrets.seal(await promisify(gzip)(text), this.row).toString('base64');
    await postgres.query(
      `INSERT INTO preheat.rankings (cache, ranking) VALUES ($1, $2)
       ON CONFLICT (cache) DO UPDATE SET ranking = excluded.ranking, saved_at = now()`,
      [this.row, JSON.stringify({ sealed })],
    );
  }

  async restore(): Promise<void> {
    const { secrets, postgres, log } = this.stores;
    if (!log.secret) return;
    const sql = "SELECT ranking ->> 'sealed' AS sealed FROM preheat.rankings WHERE cache = $1";
    const [row] = await postgres.query<{ sealed: string | null }>(sql, [this.row]);
    const opened = row?.sealed && secrets.open(Buffer.from(row.sealed, 'base64'), this.row);
    if (!opened) return;
    const [ids, text] = JSON.parse(String(await promisify(gunzip)(opened))) as [string[], string];
    const recipes = this.format.parse(text);
    // The last that is set is the last to be forgotten, and the first among equals.
    for (const [at, id] of [...ids.entries()].reverse()) {
      const recipe = recipes[at];
      if (recipe !== undefined && !this.known.has(id))
        this.known.set(id, { recipe, hits: 0, isPaidFor: true });
    }
  }

  private get row(): string {
    return `${this.stores.deployment.scope}:${this.cache}:recipes`;
  }
}
