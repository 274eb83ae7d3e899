import { SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf, SetupError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { BatchLimits } from '../guards/batcher.js';
import { currentLoadScope, runInLoadScope, type LoadScope } from '../postgres/load-context.js';
import { isOutage } from '../postgres/outage.js';
import type { QueryContext } from '../postgres/postgres.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import type { CheckedLoader } from './checked-loader.js';
import type { Definition } from './definition.js';
import type { EntryMaker } from './entry-maker.js';
import type { Entry } from './entry.js';
import { type ContextGuard, LoaderCall, type LoadInspector } from './loader-call.js';
import { Failure } from './outcome.js';
import { BYTES_PER_TURN } from './record.js';

interface Parts {
  readonly definition: Definition;
  readonly loader: CheckedLoader;
  readonly maker: EntryMaker;
  readonly limits: BatchLimits;
  readonly inspector: LoadInspector | undefined;
  readonly feed: Feed;
  readonly clock: Clock;
}

interface LoadOptions {
  readonly priority: Priority;
  /** How many loads wait for this one, each for the next. */
  readonly depth?: number;
  /** Called when the source has done its part. */
  readonly onLoaded?: () => void;
  /** The one caller that the load is for, in whose context it runs. */
  readonly caller?: AsyncResource;
}

/** By id. */
type Results<T> = Map<string, T | Failure>;

/** The most extra calls spent on finding which keys make a batch fail. */
const MAX_SPLITS = 64;

const tracer = trace.getTracer('nestjs-preheat');

/** The end of the read path: calls a cache's own methods for a batch of keys, and stamps what they return. */
export class SourceLoader {
  readonly counts = { loads: 0, rows: 0, failures: 0, uncached: 0, versionChecks: 0 };
  readonly context: ContextGuard | undefined;

  constructor(private readonly parts: Parts) {
    this.context = parts.inspector?.guardContext(parts.definition);
  }

  /** One result for each of the ids, which must be distinct and fit one batch. It keeps none, and never rejects. */
  load(ids: readonly string[], options: LoadOptions): Promise<Results<Entry>> {
    return isolatingFailures(ids, (some) => this.loadBatch(some, options));
  }

  /** As `load`, for any ids, in as many batches as they need. */
  async loadInTurn(ids: readonly string[], options: LoadOptions): Promise<(Entry | Failure)[]> {
    const { batchBy, batchSize } = this.parts.definition;
    const results: Results<Entry> = new Map();
    for (const left = [...new Set(ids)]; left.length > 0;) {
      const batch = left.splice(0, batchBy === undefined ? batchSize : 1);
      for (const [id, result] of await this.load(batch, options)) results.set(id, result);
    }
    return ids.map((id) => results.get(id) as Entry | Failure);
  }

  /** A key that does not exist has no version. */
  versions(ids: readonly string[], priority: Priority): Promise<Results<string>> {
    const { loader, limits } = this.parts;
    return isolatingFailures(ids, (some) => {
      this.counts.versionChecks++;
      const work = (context: QueryContext) => this.watchingContext(() => loader.versions(some, context));
      return limits.bulkhead.run(priority, work, { source: limits.source });
    });
  }

  hotKeys(limit: number): Promise<string[]> {
    const { loader, limits } = this.parts;
    const work = (context: QueryContext) => loader.hotKeys(limit, context);
    return limits.bulkhead.run('background', work, { source: limits.source });
  }

  private async loadBatch(ids: readonly string[], options: LoadOptions): Promise<Results<Entry>> {
    const { priority, depth = 0, onLoaded, caller } = options;
    const { definition, maker, limits, feed, clock } = this.parts;
    const { bulkhead, source } = limits;
    this.counts.loads++;
    this.counts.rows += ids.length;
    const call = new LoaderCall(definition, source, ids, depth);
    // Stamp before loading:  load reads price 10 → writer commits 12 → feed advances → load returns.
    // A stamp taken afterwards would vouch for the 10.
    const { stamp } = feed;
    const loadedAt = clock.nowAtTheEarliest();

    const work = (context: QueryContext) => this.traced(call, () => this.callLoader(call, context, caller));
    const values = await bulkhead.run(priority, work, { source, observer: call, isNested: depth > 0 });

    onLoaded?.();
    const defersEtag = priority === 'background';
    // The next batch's query goes out first, so that Postgres works while this one is encoded.
    if (priority === 'background') await nextTurn();
    // An instance that has not run the loader would not know which callers its value is wrong for.
    const isPrivate = this.context?.isRead;
    const results: Results<Entry> = new Map();
    let bytes = 0;
    for (const id of ids) {
      if (bytes > BYTES_PER_TURN) bytes = await nextTurn(0);
      const { version, expiries } = call.saidOf(id) ?? {};
      const loaded = { value: values.get(id), stamp, loadedAt, version, expiries, isPrivate, defersEtag };
      try {
        const entry = maker.make(id, loaded, call.basisOf(id));
        if (!entry.isKept) this.counts.uncached++;
        bytes += entry.record.length;
        results.set(id, entry);
      } catch (error) {
        results.set(id, new Failure(error));
      }
    }
    return results;
  }

  private traced<T>({ definition, ids }: LoaderCall, work: () => Promise<T>): Promise<T> {
    const attributes = { 'preheat.cache': definition.name, 'preheat.keys': ids.length };
    return tracer.startActiveSpan('preheat.load', { attributes }, async (span) => {
      try {
        return await work();
      } catch (error) {
        this.counts.failures++;
        span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
        throw error;
      } finally {
        span.end();
      }
    });
  }

  private async callLoader(call: LoaderCall, context: QueryContext, caller: AsyncResource | undefined) {
    const { loader, inspector } = this.parts;
    const load = () => loader.load(call, context);
    if (caller) {
      call.add({ uncacheable: "it reads its caller's context." });
      const scope = currentLoadScope() as LoadScope;
      return caller.runInAsyncScope(() => runInLoadScope(scope, load));
    }
    const inspection = (call.inspection = inspector?.begin(call));
    const values = await this.watchingContext(load);
    call.inspection = undefined;
    if (inspection) call.add(await inspection.finish());
    return values;
  }

  private watchingContext<T>(work: () => Promise<T>): Promise<T> {
    return this.context ? this.context.watch(work) : work();
  }
}

/** One bad row must not fail the reads that happened to share its batch, so a batch that fails is halved. */
async function isolatingFailures<T>(
  ids: readonly string[],
  run: (ids: readonly string[]) => Promise<Results<T>>,
  budget = { splits: MAX_SPLITS },
): Promise<Results<T>> {
  try {
    return await run(ids);
  } catch (error) {
    if (ids.length === 1 || isOutage(error) || error instanceof SetupError || (budget.splits -= 2) < 0)
      return new Map(ids.map((id) => [id, new Failure(error)]));
    const half = ids.length >> 1;
    const first = await isolatingFailures(ids.slice(0, half), run, budget);
    return new Map([...first, ...(await isolatingFailures(ids.slice(half), run, budget))]);
  }
}
