import { Injectable, Logger } from '@nestjs/common';
import { Feed } from '../freshness/feed.js';
import { tableLabel, type TableName } from '../freshness/watch.js';
import { type Inspection, type LoaderCall, LoadInspector } from '../cache/loader-call.js';
import type { Definition } from '../cache/definition.js';
import { Installer } from '../nest/installer.js';
import { Dependencies } from './dependencies.js';
import { input, type Obstacle } from './obstacles.js';
import type { Query, Relation } from './relations.js';
import { type Execution, Statements } from './statements.js';
import { obstaclesInTimes, timesAmong, timesSentBy } from './times.js';
import { Database } from '../postgres/database.js';
import { currentLoad, outsideLoads } from '../postgres/load-context.js';
import type { Statement } from '../postgres/load.js';
import { connectBriefly } from '../postgres/watched-pool.js';
import { READS_CONTEXT } from '../context/context-reads.js';
import { Declared } from './declared.js';
import { LoaderContext } from '../context/loader-context.js';
import { usedOtherConnection } from '../context/other-connections.js';

/** An entry lists at most this many values of one column, and past that depends on the table. */
const MOST_VALUES = 256;
/** Each entry of a batch lists the rows that the whole batch read, so a large batch may list few. */
const MOST_VALUES_IN_A_BATCH = 16_384;
const MOST_WARNINGS = 20;
const QUOTED_TABLES = /\b(?:from|join)[\s(]+((?:"[^"]+"\.)?"[^"]+")/gi;

const UNSEEN = input('it runs a query object that does not show its SQL. Run the query with its text.');
const OTHER_CONNECTION = input(
  "it queries a replica, or another pool or connection than PreheatModule's, where a commit may not show yet. " +
    "Read from the primary, through PreheatModule's pool.",
);

/** What stands in the way of keeping a load's result. With nothing there, the load has its dependencies. */
export interface Findings {
  readonly obstacles: readonly Obstacle[];
  /** Triggers were installed for it just now, so the next load can be kept. */
  readonly hasInstalled: boolean;
}

/** Works out what a load depends on from the SQL that it ran. */
@Injectable()
export class SqlInspector extends LoadInspector {
  private readonly logger = new Logger('Preheat');
  private readonly statements: Statements;
  private readonly warnings = new Map<string, Set<string>>();
  /** What each load has given to other cached methods, whose SQL it does not see. */
  private readonly nestedTimes = new WeakMap<LoaderCall, unknown[]>();

  constructor(
    private readonly feed: Feed,
    private readonly database: Database,
    private readonly installer: Installer,
  ) {
    super();
    this.statements = new Statements(feed);
  }

  /** The net under a cache class's own loader. */
  begin(call: LoaderCall): Inspection | undefined {
    const { definition, ids } = call;
    if (definition.policy === 'ttl')
      return { onStatement: (one) => this.noteNames(call, one), finish: () => ({ dependencies: [] }) };
    if (definition.policy !== 'event' || definition.exact) return undefined;
    const statements: Statement[] = [];
    const keys = () => (typeof definition.key === 'string' ? ids : ids.map((id): unknown => JSON.parse(id)));
    return {
      onStatement: (statement) => void statements.push(snapshotOf(statement)),
      finish: async () => {
        // A loader has only its keys, so a setting of its own, such as the tenant, follows from those.
        const { obstacles } = await this.examine(call, statements, keys, { current_setting: [] });
        this.warn(
          definition,
          obstacles,
          " If the cache's watch and joins are complete, say so with `exact: true`.",
        );
        return { dependencies: [] };
      },
    };
  }

  guardContext(definition: Definition): LoaderContext | undefined {
    if (definition.isMethod || definition.ignoreContext) return undefined;
    return new LoaderContext(() => this.warn(definition, [READS_CONTEXT]));
  }

  noteNestedCall(outer: LoaderCall, args: readonly unknown[]): void {
    const times = this.nestedTimes.get(outer) ?? [];
    this.nestedTimes.set(outer, times);
    times.push(...timesAmong(args));
  }

  /** Gives the call its dependencies, or tells it not to keep its result. Call it in the load's context. */
  async examine(
    call: LoaderCall,
    statements: readonly Statement[],
    inputs: () => unknown,
    alsoVouched: Definition['functions'] = {},
  ): Promise<Findings> {
    const { definition } = call;
    const load = currentLoad();
    const functions = new Map(Object.entries({ ...alsoVouched, ...definition.functions }));
    const found = usedOtherConnection(load) ? [OTHER_CONNECTION] : [];
    const executions: Execution[] = [];
    for (const { text, values } of statements) {
      if (definition.policy === 'ttl') this.noteNames(call, { text, values });
      if (text === undefined) found.push(UNSEEN);
      else executions.push(await this.statements.examine(text, values, this.query));
    }
    const times = executions.flatMap(timesSentBy).concat(this.nestedTimes.get(call) ?? []);
    found.push(
      ...executions.flatMap(({ analysis }) => analysis.obstacles),
      ...obstaclesInTimes(times, inputs),
    );

    const obstacles = found.filter(
      (obstacle) => !functions.has(obstacle.function ?? '') && matters(obstacle, definition),
    );
    // The loader may have caught the error and made do without the rows.
    if (obstacles.length > 0 || load?.outage !== undefined)
      call.add({ uncacheable: obstacles[0]?.reason ?? 'it met an outage.' });
    if (obstacles.length > 0 || definition.policy === 'ttl') return { obstacles, hasInstalled: false };

    const limit = Math.min(MOST_VALUES, MOST_VALUES_IN_A_BATCH / call.ids.length);
    // A lookup of ours would lack the load's settings, and row-level security could hide rows from it.
    const dependencies = new Dependencies(this.feed, limit, !found.some(({ kind }) => kind === 'session'));
    const declared = new Declared(call, executions);
    for (const execution of executions) {
      const { scans, calls } = execution.analysis;
      dependencies.addScans(
        scans.filter((scan) => !declared.covers(scan, execution)),
        execution,
      );
      for (const name of calls.flatMap((called) => functions.get(called) ?? [])) {
        for (const table of await this.statements.tablesBehind(name, this.query))
          if (!declared.hasTable(table)) dependencies.addTable(table);
      }
    }
    if (dependencies.uncovered.length > 0) return this.cover(call, dependencies.uncovered);
    call.add({ dependencies: await dependencies.list(this.query) });
    return { obstacles, hasInstalled: false };
  }

  /** Says each thing once. */
  warn({ name }: Definition, obstacles: readonly Obstacle[], advice = ''): void {
    for (const { reason } of obstacles) {
      const said = this.warnings.get(name) ?? new Set();
      if (said.has(reason) || said.size >= MOST_WARNINGS) continue;
      this.warnings.set(name, said.add(reason));
      outsideLoads(() => this.logger.warn(`"${name}" runs uncached, because ${reason}${advice}`));
    }
  }

  /**
   * Prisma, Drizzle and Kysely can be given a schema that only their SQL shows. So a ttl entry, which depends on
   * no table, still names those that it read. TypeORM's schema is a part of the deployment's scope.
   */
  private noteNames(call: LoaderCall, { text = '' }: Statement): void {
    if (this.database.dataSource) return;
    const tables = new Set(Array.from(text.matchAll(QUOTED_TABLES), ([, table = '']) => table));
    call.add({ dependencies: [...tables].map((topic) => ({ topic, values: [] })) });
  }

  private async cover(call: LoaderCall, relations: readonly Relation[]): Promise<Findings> {
    call.add({ uncacheable: 'it reads a table that has no trigger.' });
    const others = relations.filter(({ kind }) => kind !== 'r' && kind !== 'p');
    if (others.length > 0) {
      const obstacle = input(
        `it reads ${labelsOf(others).join(' and ')}, which can have no trigger. Give it policy: 'ttl'.`,
      );
      return { obstacles: [obstacle], hasInstalled: false };
    }
    const tables = relations.map(({ schema, name }) => ({ schema, name }));
    if (await outsideLoads(() => this.installer.cover(tables))) return { obstacles: [], hasInstalled: true };
    const labels = labelsOf(relations);
    const obstacle = input(
      `it reads ${labels.join(' and ')}, where no trigger is installed. Add a migration with ` +
        `preheatMigration(['${labels.join("', '")}']) or \`nestjs-preheat sql\`, ` +
        'or in development give PreheatModule `install: true`.',
    );
    return { obstacles: [obstacle], hasInstalled: false };
  }

  /** In the load's context, so it waits for a place in the bulkhead as the load's own SQL did. */
  private readonly query: Query = async (sql, values) => {
    const client = await connectBriefly(this.database.pool);
    try {
      return [await client.query<Record<string, unknown>>(sql, values)].flat().map(({ rows }) => rows);
    } finally {
      client.release();
    }
  };
}

/** A caller may reuse its arrays once the statement has run. */
export const snapshotOf = ({ text, values }: Statement): Statement => ({
  text,
  values: values.map((value) => (Array.isArray(value) ? [...(value as unknown[])] : value)),
});

/** Expiry alone takes care of inputs that change unseen. */
const matters = ({ kind }: Obstacle, { policy }: Definition) => policy !== 'ttl' || kind !== 'input';

const labelsOf = (tables: readonly TableName[]) => [...new Set(tables.map(tableLabel))].sort();
