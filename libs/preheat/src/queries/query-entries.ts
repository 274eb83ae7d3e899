import { Injectable } from '@nestjs/common';
import type { Basis } from '../cache/basis.js';
import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { Dependencies, MOST_VALUES } from '../dependencies/dependencies.js';
import type { Generalized } from '../dependencies/generalize.js';
import { lacksTrigger } from '../dependencies/obstacles.js';
import type { Execution } from '../dependencies/statements.js';
import { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Driver } from '../postgres/driver.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { SettingValues } from '../postgres/session.js';
import { Clock } from '../time/clock.js';
import { LookUps } from './look-ups.js';
import type { Findings, Plan } from './plans.js';
import type { Rows } from './rows.js';
import { Secrets } from './secrets.js';
import type { Value } from './values.js';

/** Past this, look-ups are put off until the entry's next hit. */
const MOST_LOOK_UPS_AT_ONCE = 1_000;

/** All that a statement's rows follow from, but the data. */
export interface Query {
  readonly plan: Plan;
  readonly sql: Generalized;
  readonly values: readonly Value[];
  /** The application's own settings in its session, which may be more than it reads. */
  readonly custom: SettingValues;
  /** The two give different fields. */
  readonly driver: Driver['name'];
}

/** A moment before a load began. */
export interface LoadStart {
  readonly stamp: Stamp;
  readonly loadedAt: number;
}

export const executionOf = ({ plan, sql, values }: Query): Execution => ({
  analysis: (plan.findings as Findings).analysis,
  sql,
  values: sql.valuesOf(values),
});

/** The settings that an analyzed query reads. One that its session was not asked for is `undefined`. */
export const settingsOf = ({ plan, custom }: Pick<Query, 'plan' | 'custom'>) =>
  (plan.findings as Findings).analysis.settings.map((name) => [name, custom[name]] as const);

const underWay = new Set<Promise<unknown>>();

/** Resolves once all that has been loaded in this process is kept, or refused. */
export async function untilAllIsKept(): Promise<void> {
  while (underWay.size > 0) await Promise.allSettled(underWay);
}

/** Names the entries of cached queries, and works out what each depends on. */
@Injectable()
export class QueryEntries {
  /** Set when the caches are discovered. */
  path!: ReadPath;
  /** The feed's mark for when each entry came, since its rows may be newer than the last poll. */
  readonly arrivals = new WeakMap<Entry, number>();
  /** Where other instances' entries seldom help, ours would seldom help them. So each waits for a hit to be shared. */
  private readonly notInRedis = new WeakSet<Entry>();
  private readonly lookingUp = new Map<string, Promise<Basis>>();

  constructor(
    private readonly secrets: Secrets,
    private readonly lookUps: LookUps,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** Notes work that will keep an entry, so that a test can wait for it. */
  track<T>(keeping: Promise<T>): Promise<T> {
    const forget = () => underWay.delete(keeping);
    underWay.add(keeping);
    keeping.then(forget, forget);
    return keeping;
  }

  /** For an analyzed query. */
  idOf(query: Query): string {
    const { plan, sql, values, driver } = query;
    const settings = plan.findings?.analysis.settings.length ? JSON.stringify(settingsOf(query)) : '';
    return this.secrets.nameOf(driver + plan.key + sql.variant + JSON.stringify(values) + settings);
  }

  held(id: string): Entry | undefined {
    const entry = this.path.held(id);
    return entry?.isAbsent ? undefined : entry;
  }

  countHit(entry: Entry): void {
    this.path.countHit(entry);
    if (this.notInRedis.delete(entry)) void outsideLoads(() => this.path.redis.write([entry]));
  }

  // Stamp before loading:  load reads price 10 → writer commits 12 → feed advances → load returns.
  now(): LoadStart {
    return { stamp: this.feed.stamp, loadedAt: this.clock.nowAtTheEarliest() };
  }

  dependenciesOf(query: Query): Dependencies {
    const execution = executionOf(query);
    const { scans, settings } = execution.analysis;
    // A look-up would lack the settings, and row-level security could hide rows from it.
    const dependencies = new Dependencies(this.feed, MOST_VALUES, settings.length === 0);
    dependencies.addScans(scans, execution);
    for (const table of query.plan.findings?.vouchedTables ?? []) dependencies.addTable(table);
    query.plan.uncovered = dependencies.uncovered;
    return dependencies;
  }

  basisOf(dependencies: Dependencies): Basis {
    if (dependencies.uncovered.length > 0)
      return { uncacheable: lacksTrigger(dependencies.uncovered).reason };
    return { dependencies: dependencies.list() };
  }

  /** Keeps the rows at once. If that makes them depend on whole joined tables, it narrows that down afterwards. */
  keep(
    id: string,
    query: Query,
    rows: Rows,
    moment: LoadStart,
    { mustNarrow = false, skipsRedis = false } = {},
  ): Basis | Promise<Basis> {
    const dependencies = this.dependenciesOf(query);
    const basis = this.basisOf(dependencies);
    if ('uncacheable' in basis) return basis;
    rows.needsLookUp = dependencies.needsLookUp;
    const entry = this.path.keep(id, { value: rows, defersEtag: true, skipsRedis, ...basis, ...moment });
    if (skipsRedis) this.notInRedis.add(entry);
    this.arrivals.set(entry, this.feed.now());
    return rows.needsLookUp && (mustNarrow || query.plan.odds.lookUps > 0)
      ? this.narrow(entry, query, rows)
      : basis;
  }

  /** For an entry whose rows say `needsLookUp`. Never rejects. */
  narrow(entry: Entry, query: Query, rows: Rows): Basis | Promise<Basis> {
    const { id } = entry;
    const coarse = { dependencies: entry.dependencies };
    if (this.lookingUp.has(id) || this.lookingUp.size >= MOST_LOOK_UPS_AT_ONCE) return coarse;
    query.plan.odds.lookUps--;
    rows.needsLookUp = false;
    const narrowing = this.lookUp(entry, query, rows)
      .catch(() => coarse)
      .finally(() => this.lookingUp.delete(id));
    this.lookingUp.set(id, narrowing);
    return this.track(narrowing);
  }

  private async lookUp(entry: Entry, query: Query, rows: Rows): Promise<Basis> {
    const { id, stamp, loadedAt } = entry;
    const dependencies = this.dependenciesOf(query);
    await dependencies.lookUp(this.lookUps.since(stamp, query.plan.session));
    const basis = this.basisOf(dependencies);
    if ('dependencies' in basis && this.path.memory.get(id) === entry) {
      const narrowed = this.path.keep(id, {
        value: rows,
        defersEtag: true,
        ...basis,
        stamp,
        loadedAt,
        isRevision: true,
      });
      this.arrivals.set(narrowed, this.arrivals.get(entry) ?? -1);
    }
    return basis;
  }
}
