import { AsyncResource } from 'node:async_hooks';
import type { Entry } from '../cache/entry.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { ReadPath } from '../cache/read-path.js';
import type { Feed } from '../freshness/feed.js';
import type { ArgumentKeys } from './argument-keys.js';
import { type ContextReads, READS_CONTEXT } from '../context/context-reads.js';
import { type MethodCodec, UnknownClassError } from './method-codec.js';
import type { MethodLoader, Run, Waiting } from './method-loader.js';
import type { OwnWrites } from './own-writes.js';
import type { SqlInspector } from '../dependencies/sql-inspector.js';
import { ANY_TABLE } from './writes.js';

interface Parts {
  readonly invoke: (args: unknown[]) => unknown;
  readonly path: ReadPath;
  readonly loader: MethodLoader;
  readonly keys: ArgumentKeys;
  readonly codec: MethodCodec;
  readonly context: ContextReads | undefined;
  readonly inspector: SqlInspector;
  readonly ownWrites: OwnWrites;
  readonly feed: Feed;
}

/** What stands in for one cached method of one provider. */
export class MethodCache {
  /** The version of the schema at which the method was seen to need its caller. Until the next, it is called directly. */
  private needsCallerAt: number | undefined;

  constructor(private readonly parts: Parts) {
    parts.loader.onNeedsCaller = () => (this.needsCallerAt = parts.feed.schemaVersion);
  }

  async call(args: unknown[]): Promise<unknown> {
    const { keys, path, feed, inspector } = this.parts;
    const id = keys.idOf(args);
    if (typeof id !== 'string') inspector.warn(path.definition, [id]);
    if (typeof id !== 'string' || this.needsCallerAt === feed.schemaVersion || this.hasContext())
      return this.callDirectly(args);
    const outer = LoaderCall.current;
    if (outer) inspector.noteNestedCall(outer, args);
    const entry = path.find(id);
    if (entry) path.countHit(entry);
    return entry ? this.answerFrom(entry, args) : this.miss(id, args);
  }

  private async miss(id: string, args: unknown[], mayRetry = true): Promise<unknown> {
    const { ownWrites } = this.parts;
    if (ownWrites.transactionsFillThePool) return this.callDirectly(args);
    const { entry, run } = await this.read(id);
    // The load may have been the first to show what the method reads.
    if (this.hasContext()) return this.callDirectly(args);
    if (!run) return this.answerFrom(entry, args);

    const { answers, result } = run;
    if (answers === 'retry' && mayRetry) return this.miss(id, args, false);
    if (answers === 'none') return this.callDirectly(args);
    // The load could not see what the caller's transaction has written, such as the row that it failed to find.
    if (!run.hasEffect && ownWrites.hasUncommitted(ALL_TABLES)) return this.callDirectly(args);
    if (answers !== 'all') run.answers = 'none';
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  }

  private async read(id: string): Promise<{ entry: Entry; run: Run | undefined }> {
    const { path, loader } = this.parts;
    const waiting: Waiting = loader.waiting.get(id) ?? { callers: new Set(), runs: new Map() };
    const caller = new AsyncResource('preheat.call');
    loader.waiting.set(id, waiting);
    waiting.callers.add(caller);
    try {
      const [answer] = await path.read([id], false);
      const entry = answer?.content as Entry;
      return { entry, run: entry.isKept ? undefined : waiting.runs.get(valueOf(entry) as number) };
    } finally {
      waiting.callers.delete(caller);
      if (waiting.callers.size === 0) loader.waiting.delete(id);
    }
  }

  /** Whether the caller has something that the method reads, and that no load would find. */
  private hasContext(): boolean {
    const { context, inspector, path } = this.parts;
    if (!context?.areSetHere()) return false;
    inspector.warn(path.definition, [READS_CONTEXT]);
    return true;
  }

  private answerFrom(entry: Entry, args: unknown[]): unknown {
    const { ownWrites, codec } = this.parts;
    // The caller may be inside one of those transactions, and must then see what it has written.
    if (ownWrites.hasTransactions && !LoaderCall.current && ownWrites.hasUncommitted(tablesOf(entry)))
      return this.callDirectly(args);
    try {
      return valueOf(entry);
    } catch (error) {
      if (!(error instanceof UnknownClassError)) throw error;
      return this.callDirectly(args).then((value) => {
        codec.learnFrom(value);
        return value;
      });
    }
  }

  private async callDirectly(args: unknown[]): Promise<unknown> {
    this.parts.path.source.counts.uncached++;
    return this.parts.invoke(args);
  }
}

const ALL_TABLES: ReadonlySet<string> = new Set([ANY_TABLE]);

const valueOf = (entry: Entry) => (entry.value as () => unknown)();

/** What another cache's entry shows is not listed by table, and a ttl entry may not list all. */
function tablesOf({ dependencies }: Entry): ReadonlySet<string> {
  return dependencies.length === 0 ||
    dependencies.some(({ topic }) => !topic.startsWith('"')) ||
    dependencies.some((one) => one.values?.length === 0)
    ? ALL_TABLES
    : new Set(dependencies.map(({ topic }) => topic));
}
