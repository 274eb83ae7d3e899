import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Functions } from '../cache/definition.js';
import { type Analysis, only } from '../dependencies/analysis.js';
import type { Generalized } from '../dependencies/generalize.js';
import { cannotHaveTrigger, input, lacksTrigger, type Obstacle } from '../dependencies/obstacles.js';
import { canHaveTrigger, type Relation } from '../dependencies/relations.js';
import { Statements } from '../dependencies/statements.js';
import { SetupError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { tableLabel, tableSql } from '../freshness/watch.js';
import { Installer } from '../nest/installer.js';
import { outsideLoads } from '../postgres/load-context.js';
import type { Assumed } from '../postgres/side-connection.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { within } from '../time/deadline.js';
import { BYPASS } from './bypasses.js';
import { Odds } from './odds.js';
import { Savings } from './savings.js';

const MOST_PLANS = 5_000;
/** How long statements wait for an analysis, and how long after one has failed they try no other. */
const PATIENCE = 1_000;
const PAUSE_AFTER_FAILURE = 5_000;

/** What the analysis of a shape comes to, given what the user has vouched for. */
export interface Findings {
  readonly analysis: Analysis;
  /** Why its results cannot be kept. */
  readonly obstacle: Obstacle | undefined;
  /** Whether what it depends on is known all the same, so that a method's result can be. */
  readonly isTraceable: boolean;
  /** All that it reads, and of those the ones that only its functions do. */
  readonly tables: readonly Relation[];
  readonly vouchedTables: readonly Relation[];
}

/** What is known of one shape of statement, in one kind of session. */
export class Plan {
  findings: Findings | undefined = undefined;
  /** The version of the schema that they hold for. */
  version = 0;
  /** Those of its tables that had no trigger when last looked at. */
  uncovered: readonly Relation[] = [];
  wasSeen = false;
  analyzing: { readonly done: Promise<void>; readonly doneOrLate: Promise<unknown> } | undefined = undefined;
  readonly odds = new Odds();

  constructor(
    /** With a statement's variant and values, it says what the rows follow from. */
    readonly key: string,
    readonly sample: Generalized,
    readonly session: Assumed,
    readonly functions: Functions,
  ) {}
}

/** Decides, once for each shape of statement, whether it can be cached. */
@Injectable()
export class Plans {
  private readonly plans = new LRUCache<string, Plan>({ max: MOST_PLANS });
  private readonly except: ReadonlySet<string>;
  private failedAt = -Infinity;
  private isCovering = false;

  constructor(
    private readonly statements: Statements,
    private readonly savings: Savings,
    private readonly installer: Installer,
    private readonly feed: Feed,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {
    this.except = new Set(settings.queries?.except);
  }

  of(sql: Generalized, session: Assumed, functions: Functions | undefined): Plan {
    const key = sql.shape.digest + session.key + (functions ? JSON.stringify(functions) : '');
    let plan = this.plans.get(key);
    if (!plan) this.plans.set(key, (plan = new Plan(key, sql, session, functions ?? {})));
    return plan;
  }

  /** A hit can do with older findings, since DDL that matters outdates its entry. */
  isCurrent(plan: Plan): boolean {
    return plan.version === this.statements.version;
  }

  /** Brings the findings up to date, if Postgres can be asked. Never rejects. */
  analyze(plan: Plan): Plan['analyzing'] {
    if (plan.analyzing || this.isCurrent(plan)) return plan.analyzing;
    if (this.clock.elapsed() - this.failedAt < PAUSE_AFTER_FAILURE) return undefined;
    const done = outsideLoads(() => this.refresh(plan))
      .catch(() => void (this.failedAt = this.clock.elapsed()))
      .finally(() => (plan.analyzing = undefined));
    return (plan.analyzing = { done, doneOrLate: within(this.clock, PATIENCE, done) });
  }

  /** Why the plan's results cannot be kept just now. */
  obstacleTo(plan: Plan): Obstacle | undefined {
    if (!plan.findings) return BYPASS.notAnalyzed;
    if (plan.uncovered.length === 0 || !plan.findings.isTraceable) return plan.findings.obstacle;
    plan.uncovered = this.uncoveredAmong(plan.uncovered);
    if (plan.uncovered.length === 0) return plan.findings.obstacle;
    if (!this.isCovering) void this.cover(plan.uncovered);
    return lacksTrigger(plan.uncovered);
  }

  private async refresh(plan: Plan): Promise<void> {
    // A view or a function that is newer than the last check could be replaced before the next, and seem only new to it.
    await this.feed.catchUp();
    // A new trigger is DDL too, so the first round may outdate itself.
    for (let round = 0; round < 2 && !this.isCurrent(plan); round++) {
      const { version } = this.statements;
      const findings = await this.find(plan);
      if (findings.analysis.isOfSampleOnly) return void this.plans.delete(plan.key);
      if (findings.isTraceable) await this.cover(this.uncoveredAmong(findings.tables));
      this.savings.noteFindings(plan.sample.shape, findings);
      Object.assign(plan, { findings, version, uncovered: this.uncoveredAmong(findings.tables) });
    }
  }

  private async find({ sample, session, functions }: Plan): Promise<Findings> {
    let analysis = await this.statements.analyze(sample, session);
    let vouchedTables: Relation[] = [];
    try {
      vouchedTables = await this.statements.vouchedTables(analysis, functions, session);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      analysis = only(input(error.message));
    }
    const tables = [...new Set([...analysis.scans.map(({ table }) => table), ...vouchedTables])];
    const left = analysis.obstacles.filter(({ isInKey }) => !isInKey);
    const lasting =
      left.find(({ function: name = '' }) => name === 'current_setting' || !Object.hasOwn(functions, name)) ??
      this.obstacleAmong([...analysis.relations, ...vouchedTables]);
    // The user has vouched for the clock within a result's lifetime, and a statement's entry has none.
    const obstacle =
      lasting ?? left.find((one) => one.function === 'now') ?? (tables[0] ? undefined : BYPASS.noTable);
    return { analysis, obstacle, isTraceable: !lasting, tables, vouchedTables };
  }

  private obstacleAmong(relations: readonly Relation[]): Obstacle | undefined {
    const excepted = relations.find((one) => this.except.has(one.name) || this.except.has(tableLabel(one)));
    if (excepted)
      return { kind: 'passing', reason: `it reads ${tableLabel(excepted)}, which \`except\` lists.` };
    const others = relations.filter((one) => one.kind !== 'v' && !canHaveTrigger(one));
    return others.length > 0 ? cannotHaveTrigger(others) : undefined;
  }

  private uncoveredAmong(tables: readonly Relation[]): Relation[] {
    return tables.filter((table) => !this.feed.table(tableSql(table)));
  }

  private async cover(tables: readonly Relation[]): Promise<void> {
    if (!this.settings.install || tables.length === 0) return;
    this.isCovering = true;
    const names = tables.map(({ schema, name }) => ({ schema, name }));
    await outsideLoads(() => this.installer.cover(names)).finally(() => (this.isCovering = false));
  }
}
