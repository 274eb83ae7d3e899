import type pg from 'pg';
import { SetupError } from '../errors.js';
import { Batcher, type BatchLimits, type Job } from '../guards/batcher.js';
import { NO_MANAGER } from '../postgres/database.js';
import type { Query, QueryContext } from '../postgres/postgres.js';
import { CheckedLoader } from './checked-loader.js';
import type { LoaderCall } from './loader-call.js';
import { Failure, type Outcome } from './outcome.js';
import { type PolicyParts, type Read, ReadPolicy } from './policies.js';
import type { SourceLoader } from './source-loader.js';

/** `undefined` for a key that does not exist. */
type Version = string | undefined | Failure;

interface Question extends Job {
  readonly answer: (version: Version) => void;
}

const NO_ROW: Outcome = { source: 'database', entry: undefined };

/** `policy: 'version'`: each read asks the source which version its key has now, and takes only that one. */
export class VersionPolicy extends ReadPolicy {
  override readonly servesStale = false;
  override readonly isTracked = false;
  private readonly batcher: Batcher<Question>;

  constructor(parts: PolicyParts, source: SourceLoader, limits: BatchLimits) {
    super(parts);
    this.batcher = new Batcher({
      ...limits,
      async run(questions, priority) {
        const versions = await source.versions([...new Set(questions.map(({ id }) => id))], priority);
        for (const { id, answer } of questions) answer(versions.get(id));
      },
      refuse: (questions, error) => questions.forEach(({ answer }) => answer(new Failure(error))),
    });
  }

  allowsHits(): boolean {
    return false;
  }

  protected async waitAndFill({ ids, arrival, options }: Read): Promise<Outcome[]> {
    const { feed } = this.parts;
    // For its invalidations.
    if (feed.isWorthWaitingFor(arrival)) await feed.waitBriefly();
    const ask = (id: string) =>
      new Promise<Version>((answer) => this.batcher.add({ id, answer, isTaken: false }, options.priority));
    const answers = await Promise.all(ids.map(ask));
    const versions = new Map(ids.map((id, at) => [id, answers[at]]));
    return this.fill(ids, {
      ...options,
      // Another caller's load may be of a version that has passed.
      skipsWaits: true,
      accepts: (entry) => entry.version === versions.get(entry.id),
      shortCut(id) {
        const version = versions.get(id);
        return typeof version === 'string' ? undefined : (version ?? NO_ROW);
      },
    });
  }
}

/** A value and its version must come from one snapshot, or it could be filed under a version that it never had. */
export class VersionedLoader extends CheckedLoader {
  /** The loader has been seen to read each value's version along with it. */
  private setsVersions = false;

  override async load(call: LoaderCall, context: QueryContext): Promise<Map<string, unknown>> {
    const load = async (within: QueryContext) => {
      const values = await super.load(call, within);
      const lacking = [...values.keys()].filter((id) => call.about(id).version === undefined);
      if (values.size > 0) this.setsVersions = lacking.length === 0;
      return { values, lacking };
    };
    if (this.setsVersions || !this.hasSnapshots(context)) {
      const { values, lacking } = await load(context);
      if (lacking.length > 0 && !this.hasSnapshots(context))
        throw new SetupError(
          `Cache "${call.definition.name}" must call setVersion() for each value that it loads.`,
        );
      for (const id of lacking) call.add({ uncacheable: 'its loader gave it no version.' }, id);
      return values;
    }
    return this.inSnapshot(context, async (within) => {
      const versions = await this.versions(call.ids, within);
      const { values, lacking } = await load(within);
      for (const id of lacking) call.about(id).version = versions.get(id);
      return values;
    });
  }

  /** Only TypeORM's `manager` can be handed to a loader inside a transaction. */
  private hasSnapshots(context: QueryContext): boolean {
    return context.manager !== NO_MANAGER;
  }

  private inSnapshot<T>(
    { manager, signal }: QueryContext,
    work: (context: QueryContext) => Promise<T>,
  ): Promise<T> {
    return manager.transaction('REPEATABLE READ', (within) => {
      const query: Query = (sql, parameters) => {
        const { text, values } = typeof sql === 'string' ? { text: sql } : (sql as pg.QueryConfig);
        return within.query(text, (parameters ?? values) as unknown[]);
      };
      return work({ manager: within, query, signal });
    });
  }
}
