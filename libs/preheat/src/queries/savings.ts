import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Shape } from '../dependencies/generalize.js';
import type { Obstacle } from '../dependencies/obstacles.js';
import { canHaveTrigger, type Relation } from '../dependencies/relations.js';
import { Feed } from '../freshness/feed.js';
import { OwnWrites } from '../freshness/own-writes.js';
import { tableLabel, tableSql } from '../freshness/watch.js';
import { Database } from '../postgres/database.js';
import { Settings } from '../settings.js';
import { BYPASS } from './bypasses.js';
import type { Outcome } from './query-scope.js';

const MOST_STATEMENTS = 1_000;
const LONGEST_LABEL = 2_000;
/** In milliseconds: about what the trigger adds to a write. */
const TRIGGER_COST = 0.03;

/** Under `queries: 'observe'`, hits and time saved are what caching would have given. */
export interface Usage {
  hits: number;
  misses: number;
  /** Calls that could not be cached. */
  bypasses: number;
  /** Milliseconds of waiting for Postgres, and those that hits did without. */
  spentMs: number;
  savedMs: number;
  /** Under `queries: 'observe'`: how often the cache would have given other rows than Postgres did. */
  differences: number;
  /** Completes "It runs uncached, because…". */
  reason?: string;
  /** Whether that reason holds until somebody changes something, unlike a transaction or a cold start. */
  isLasting?: boolean;
}

export interface SavingsReport {
  /** `methods`: only the statements of cached methods are cached, and counted. */
  readonly mode: 'exact' | 'bounded' | 'observe' | 'methods';
  /** Of all statements since the start. */
  readonly total: Usage;
  /** Each list has the greatest saving first. The SQL has no value in it. */
  readonly statements: readonly (Usage & {
    readonly id: string;
    readonly sql: string;
    readonly tables: string[];
  })[];
  readonly tables: readonly (Usage & {
    readonly table: string;
    readonly hasTrigger: boolean;
    readonly writes: number;
  })[];
  readonly methods: readonly (Usage & { readonly name: string })[];
  readonly usesTypeOrm: boolean;
  /**
   * For the tables that have no trigger, and would save more than one costs: a class for TypeORM's migration
   * to extend, or else the command that prints the SQL.
   */
  readonly migration: string | undefined;
}

interface Counted {
  readonly shape: Shape;
  readonly usage: Usage;
  label?: string;
  /** Once it has been analyzed. */
  found?: Found;
}

interface Found {
  readonly tables: readonly Relation[];
  readonly obstacle: Obstacle | undefined;
}

const newUsage = (): Usage => ({ hits: 0, misses: 0, bypasses: 0, spentMs: 0, savedMs: 0, differences: 0 });

const lasts = (obstacle: Obstacle | undefined) => obstacle !== undefined && obstacle.kind !== 'passing';

/** Counts one call. A reason that lasts gives way to a call that is cached, but not to a reason that passes. */
export function count(usage: Usage, kind: Outcome['kind'], obstacle: Obstacle | undefined): void {
  usage[kind === 'hit' ? 'hits' : kind === 'miss' ? 'misses' : 'bypasses']++;
  const isLasting = lasts(obstacle);
  if (obstacle ? usage.isLasting && !isLasting : !usage.isLasting) return;
  usage.reason = obstacle?.reason;
  usage.isLasting = isLasting;
}

export function addTime(usage: Pick<Usage, 'savedMs' | 'spentMs'>, { kind, milliseconds }: Outcome): void {
  usage[kind === 'hit' ? 'savedMs' : 'spentMs'] += milliseconds;
}

/** What this instance's cached queries and methods have saved, and why the rest could not be cached. */
@Injectable()
export class Savings {
  readonly total = newUsage();
  private readonly statements = new LRUCache<string, Counted>({ max: MOST_STATEMENTS });
  private readonly methods = new Map<string, Usage>();

  constructor(
    private readonly ownWrites: OwnWrites,
    private readonly feed: Feed,
    private readonly database: Database,
    private readonly settings: Settings,
  ) {}

  noteStatement(shape: Shape, outcome: Outcome): void {
    const { usage } = this.countedFor(shape);
    count(usage, outcome.kind, outcome.obstacle);
    addTime(usage, outcome);
    count(this.total, outcome.kind, undefined);
    addTime(this.total, outcome);
  }

  noteFindings(shape: Shape, found: Found): void {
    this.countedFor(shape).found = found;
  }

  /** Gives the statement's count. */
  noteDifference(shape: Shape): number {
    this.total.differences++;
    return ++this.countedFor(shape).usage.differences;
  }

  /** The same object every time, for the method to count in. */
  ofMethod(name: string): Usage {
    if (!this.methods.has(name)) this.methods.set(name, newUsage());
    return this.methods.get(name) as Usage;
  }

  report(): SavingsReport {
    const counted = [...this.statements.values()];
    const statements = counted.map((one) => ({
      ...one.usage,
      ...reasonOf(one),
      id: one.shape.digest,
      sql: (one.label ??= shortened(one.shape.label)),
      tables: one.found?.tables.map(tableLabel) ?? [],
    }));
    const tables = this.tablesOf(counted);
    const usesTypeOrm = this.database.dataSource !== undefined;
    return {
      mode: this.mode,
      total: { ...this.total },
      statements: ranked(statements),
      tables: ranked(tables),
      methods: ranked([...this.methods].map(([name, usage]) => ({ ...usage, name }))),
      usesTypeOrm,
      migration: migrationFor(tables, usesTypeOrm),
    };
  }

  private get mode(): SavingsReport['mode'] {
    const { queries } = this.settings;
    if (!queries) return 'methods';
    return queries.isObserving ? 'observe' : queries.maxStaleness === 0 ? 'exact' : 'bounded';
  }

  /** A statement counts for each table that it reads, since it is cached only if all have a trigger. */
  private tablesOf(counted: readonly Counted[]) {
    const tables = new Map<string, SavingsReport['tables'][number]>();
    for (const { usage, found } of counted) {
      for (const relation of found?.tables.filter(canHaveTrigger) ?? []) {
        const table = tableLabel(relation);
        const sum = tables.get(table) ?? {
          ...newUsage(),
          table,
          hasTrigger: this.feed.hasTrigger(tableSql(relation)),
          writes: this.ownWrites.writesTo(relation),
        };
        for (const field of ['hits', 'misses', 'bypasses', 'spentMs', 'savedMs', 'differences'] as const)
          sum[field] += usage[field];
        tables.set(table, sum);
      }
    }
    return [...tables.values()];
  }

  private countedFor(shape: Shape): Counted {
    let counted = this.statements.get(shape.digest);
    if (!counted) this.statements.set(shape.digest, (counted = { shape, usage: newUsage() }));
    return counted;
  }
}

/** A first call does not wait for its analysis, and many statements have no second call to tell what that found. */
function reasonOf({ usage, found }: Counted): Pick<Usage, 'reason' | 'isLasting'> | undefined {
  const isUntold = usage.reason === BYPASS.notAnalyzed.reason || usage.hits + usage.bypasses === 0;
  return found && isUntold ? { reason: found.obstacle?.reason, isLasting: lasts(found.obstacle) } : undefined;
}

export function migrationFor(tables: SavingsReport['tables'], usesTypeOrm: boolean): string | undefined {
  const paying = tables.filter(
    ({ hasTrigger, savedMs, writes }) => !hasTrigger && savedMs > writes * TRIGGER_COST,
  );
  const names = paying.map(({ table }) => table).sort();
  if (names.length === 0) return undefined;
  return usesTypeOrm
    ? `preheatMigration(${JSON.stringify(names)})`
    : `npx nestjs-preheat sql --tables ${shellWord(names.join())}`;
}

const shellWord = (text: string) => (/^[\w.,]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export const ranked = <T extends Usage>(list: T[]) =>
  list.sort((a, b) => b.savedMs - a.savedMs || b.spentMs - a.spentMs);

/** An ORM's list of columns can run to pages, and what tells its statements apart comes last. */
const shortened = (sql: string) =>
  sql.length <= LONGEST_LABEL
    ? sql
    : `${sql.slice(0, LONGEST_LABEL / 4)} … ${sql.slice((-LONGEST_LABEL * 3) / 4)}`;
