import { Injectable } from '@nestjs/common';
import type { Basis } from '../cache/basis.js';
import type { Definition } from '../cache/definition.js';
import { type Inspection, type LoaderCall, LoadInspector } from '../cache/loader-call.js';
import { READS_CONTEXT } from '../context/context-reads.js';
import { LoaderContext } from '../context/loader-context.js';
import { watchOtherConnections } from '../context/other-connections.js';
import { Feed } from '../freshness/feed.js';
import { Installer } from '../nest/installer.js';
import { Database } from '../postgres/database.js';
import { currentLoad, outsideLoads } from '../postgres/load-context.js';
import type { Statement } from '../postgres/load.js';
import { type Ask, askOn, readSession, type Session } from '../postgres/session.js';
import { connectBriefly } from '../postgres/watched-pool.js';
import { only } from './analysis.js';
import { Declared } from './declared.js';
import { Dependencies, MOST_VALUES } from './dependencies.js';
import { generalize } from './generalize.js';
import { cannotHaveTrigger, input, lacksTrigger, type Obstacle } from './obstacles.js';
import { canHaveTrigger, type Relation } from './relations.js';
import { type Execution, Statements, TOO_LONG } from './statements.js';
import { tablesNamedIn } from './table-names.js';
import { obstaclesInTimes, timesSentBy } from './times.js';
import { Warnings } from './warnings.js';

/** Each entry of a batch lists the rows that the whole batch read, so a large batch may list few. */
const MOST_VALUES_IN_A_BATCH = 16_384;

const UNSEEN = input('it runs a query object that does not show its SQL. Run the query with its text.');
const OTHER_CONNECTION = input(
  "it queries a replica, or another pool or connection than PreheatModule's, where a commit may not show yet. " +
    "Read from the primary, through PreheatModule's pool.",
);
const ADVICE = " If the cache's watch and joins are complete, say so with `exact: true`.";

/** The net under a cache class's own loader: works out from its SQL what it depends on, beyond what it declares. */
@Injectable()
export class SqlInspector extends LoadInspector {
  private session: { readonly version: number; readonly value: Session } | undefined;

  constructor(
    private readonly statements: Statements,
    private readonly warnings: Warnings,
    private readonly feed: Feed,
    private readonly database: Database,
    private readonly installer: Installer,
  ) {
    super();
  }

  begin(call: LoaderCall): Inspection | undefined {
    const { policy, exact } = call.definition;
    // TypeORM's schema is a part of the deployment's scope.
    const namesTables = policy === 'ttl' && !this.database.dataSource;
    if (!namesTables && (policy !== 'event' || exact)) return undefined;
    if (!namesTables) watchOtherConnections(this.database.pool);
    const statements: Statement[] = [];
    return {
      onStatement: (statement) => void statements.push(snapshotOf(statement)),
      finish: () =>
        namesTables
          ? { dependencies: statements.flatMap(({ text = '' }) => tablesNamedIn(text)) }
          : this.examine(call, statements),
    };
  }

  guardContext({ name, isMethod, ignoreContext }: Definition): LoaderContext | undefined {
    if (isMethod || ignoreContext) return undefined;
    return new LoaderContext(() => this.warnings.say(name, READS_CONTEXT));
  }

  /** Call it in the load's context. */
  private async examine(call: LoaderCall, statements: readonly Statement[]): Promise<Basis> {
    const { definition, ids } = call;
    const load = currentLoad();
    // The loader may have caught the error and made do without the rows.
    if (load?.outage !== undefined) return { uncacheable: 'it met an outage.' };
    const executions: Execution[] = [];
    for (const statement of statements) executions.push(await this.executionOf(statement));
    const keys = () => (typeof definition.key === 'string' ? ids : ids.map((id): unknown => JSON.parse(id)));
    const found = [
      ...(load?.hasUsedOtherConnection ? [OTHER_CONNECTION] : []),
      ...executions.flatMap(({ analysis }) => analysis.obstacles),
      ...obstaclesInTimes(executions.flatMap(timesSentBy), keys),
    ];
    // A loader has only its keys, so a setting of its own, such as the tenant, follows from those.
    const vouched = ['current_setting', ...Object.keys(definition.functions)];
    const obstacles = found.filter((obstacle) => !vouched.includes(obstacle.function ?? ''));
    if (obstacles.length > 0) return this.refuse(definition, obstacles);

    const limit = Math.min(MOST_VALUES, MOST_VALUES_IN_A_BATCH / ids.length);
    // A look-up of ours would lack the load's settings, and row-level security could hide rows from it.
    const dependencies = new Dependencies(this.feed, limit, !found.some(({ kind }) => kind === 'session'));
    const declared = new Declared(call, executions);
    for (const execution of executions) {
      const { analysis } = execution;
      dependencies.addScans(
        analysis.scans.filter((scan) => !declared.covers(scan, execution)),
        execution,
      );
      if (!analysis.calls.some((name) => definition.functions[name]?.length)) continue;
      for (const table of await this.statements.vouchedTables(
        analysis,
        definition.functions,
        await this.poolSession(),
      ))
        if (!declared.hasTable(table)) dependencies.addTable(table);
    }
    if (dependencies.uncovered.length > 0) return this.cover(definition, dependencies.uncovered);
    await dependencies.lookUp(this.ask);
    return { dependencies: dependencies.list() };
  }

  private async executionOf({ text, values }: Statement): Promise<Execution> {
    const sql = text === undefined ? undefined : this.statements.generalize(text);
    if (!sql)
      return { analysis: only(text === undefined ? UNSEEN : TOO_LONG), sql: generalize(''), values: [] };
    const session =
      this.session?.version === this.statements.version ? this.session.value : await this.poolSession();
    return { analysis: await this.statements.analyze(sql, session), sql, values: sql.valuesOf(values) };
  }

  /** The role and the search path that a loader's SQL has, which the application may set on each new connection. */
  private async poolSession(): Promise<Session> {
    const { version } = this.statements;
    if (this.session?.version !== version) this.session = { version, value: await readSession(this.ask) };
    return this.session.value;
  }

  private async cover(definition: Definition, relations: readonly Relation[]): Promise<Basis> {
    const others = relations.filter((relation) => !canHaveTrigger(relation));
    if (others.length > 0) return this.refuse(definition, [cannotHaveTrigger(others)]);
    const tables = relations.map(({ schema, name }) => ({ schema, name }));
    const isCovered = await outsideLoads(() => this.installer.cover(tables));
    return isCovered
      ? { uncacheable: 'its trigger is newer than its load.' }
      : this.refuse(definition, [lacksTrigger(tables)]);
  }

  private refuse({ name }: Definition, obstacles: readonly Obstacle[]): Basis {
    for (const { reason } of obstacles) this.warnings.say(name, reason + ADVICE);
    return { uncacheable: (obstacles[0] as Obstacle).reason };
  }

  /** In the load's context, so it waits for a place in the bulkhead as the load's own SQL did. */
  private readonly ask: Ask = askOn(async (config, values) => {
    const client = await connectBriefly(this.database.pool);
    try {
      return await client.query(config, values);
    } finally {
      client.release();
    }
  });
}

/** A caller may reuse its arrays once the statement has run. */
const snapshotOf = ({ text, values }: Statement): Statement => ({
  text,
  values: values.map((value) => (Array.isArray(value) ? [...(value as unknown[])] : value)),
});
