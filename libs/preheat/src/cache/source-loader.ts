import { SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf, SetupError } from '../errors.js';
import type { Dependency } from '../freshness/dependency.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Bulkhead } from '../guards/bulkhead.js';
import type { LoadSource } from '../guards/load-source.js';
import { currentScope, runInScope, type Scope } from '../postgres/load-context.js';
import { isOutage } from '../postgres/outage.js';
import type { QueryContext } from '../postgres/postgres.js';
import type { Priority } from '../stores/priority.js';
import type { Clock } from '../time/clock.js';
import type { ValueCodec } from './codec.js';
import type { Definition } from './definition.js';
import { Entry } from './entry.js';
import type { Lifetime } from './lifetime.js';
import type { CheckedLoader } from './checked-loader.js';
import { type ContextGuard, type Expiry, LoaderCall, type LoadInspector } from './loader-call.js';
import { type Allocate, BYTES_PER_TURN, type EncodedValue, encodeRecord, ownBuffers } from './record.js';

interface Parts {
  readonly definition: Definition;
  readonly loader: CheckedLoader;
  readonly codec: ValueCodec;
  readonly lifetime: Lifetime;
  readonly feed: Feed;
  readonly bulkhead: Bulkhead;
  readonly source: LoadSource;
  readonly inspector: LoadInspector | undefined;
  readonly clock: Clock;
}

interface LoadOptions {
  readonly priority: Priority;
  /** How many loads wait for this one, each for the next. */
  readonly depth: number;
  /** Called when the source has done its part. */
  readonly onLoaded: () => void;
  /** Where the records go. */
  readonly allocate?: Allocate;
  /** The one caller that the load is for, in whose context it runs. */
  readonly caller?: AsyncResource;
}

/** What the entries of one load have in common. */
interface Batch {
  readonly stamp: Stamp;
  readonly loadedAt: number;
  readonly isWarmed: boolean;
  readonly allocate: Allocate;
}

/** What a caller loaded for itself. */
export interface Loaded {
  readonly value: unknown;
  readonly dependencies: readonly Dependency[];
  /** `feed.stamp` and `clock.nowAtTheEarliest()`, both from before the load. */
  readonly stamp: Stamp;
  readonly loadedAt: number;
  readonly expiresAt?: number;
}

/** Why one key has no result. */
export class Failure {
  constructor(readonly error: unknown) {}
}

/** The most extra calls spent on finding which keys make a batch fail. */
const MAX_SPLITS = 64;
const NO_EXPIRIES: readonly Expiry[] = [];

const tracer = trace.getTracer('nestjs-preheat');

/** The end of the read path: calls a cache's own methods for a batch of keys, and stamps what they return. */
export class SourceLoader {
  readonly counts = { loads: 0, rows: 0, failures: 0, uncached: 0, versionChecks: 0 };
  /** The loader has been seen to read each value's version along with it. */
  private setsVersions = false;

  readonly context: ContextGuard | undefined;

  constructor(private readonly parts: Parts) {
    this.context = parts.inspector?.guardContext(parts.definition);
  }

  /** One result for each of the ids, which must be distinct. Never rejects. */
  load(ids: readonly string[], options: LoadOptions): Promise<(Entry | Failure)[]> {
    return isolatingFailures(ids, (some) => this.loadTraced(some, options));
  }

  /** As `load`, but in the context of the running code, and for it alone. Ids may repeat. */
  async loadForCaller(ids: readonly string[], depth: number): Promise<(Entry | Failure)[]> {
    const { batchBy, batchSize } = this.parts.definition;
    const caller = new AsyncResource('preheat.call');
    const results = new Map<string, Entry | Failure>();
    for (const left = [...new Set(ids)]; left.length > 0;) {
      const batch = left.splice(0, batchBy === undefined ? batchSize : 1);
      const loaded = await this.load(batch, { priority: 'live', depth, onLoaded() {}, caller });
      loaded.forEach((result, at) => results.set(batch[at] as string, result));
    }
    return ids.map((id) => results.get(id) as Entry | Failure);
  }

  /** As `load`. A key that does not exist has no version. */
  versions(ids: readonly string[], priority: Priority): Promise<(string | undefined | Failure)[]> {
    const { bulkhead, source, loader } = this.parts;
    return isolatingFailures(ids, async (some) => {
      this.counts.versionChecks++;
      const work = (context: QueryContext) => this.watchingContext(() => loader.versions(some, context));
      const versions = await bulkhead.run(priority, work, { source });
      return some.map((id) => versions.get(id));
    });
  }

  entryOf(id: string, { value, dependencies, stamp, loadedAt, expiresAt = Infinity }: Loaded): Entry {
    const call = new LoaderCall(this.parts.definition, this.parts.source, [id], 0);
    call.dependOn(dependencies);
    call.expireAt(expiresAt);
    this.counts.loads++;
    this.counts.rows++;
    return this.encode(id, value, call, { stamp, loadedAt, isWarmed: true, allocate: ownBuffers });
  }

  hotKeys(limit: number): Promise<string[]> {
    const { bulkhead, source, loader } = this.parts;
    return bulkhead.run('background', (context) => loader.hotKeys(limit, context), { source });
  }

  private async loadTraced(ids: readonly string[], options: LoadOptions) {
    const { priority, depth, onLoaded, caller, allocate = ownBuffers } = options;
    const { definition, bulkhead, source, feed, clock } = this.parts;
    this.counts.loads++;
    this.counts.rows += ids.length;
    const call = new LoaderCall(definition, source, ids, depth);
    // Stamp before loading:  load reads price 10 → writer commits 12 → feed advances → load returns.
    // A stamp taken afterwards would vouch for the 10.
    const { stamp } = feed;
    const loadedAt = clock.nowAtTheEarliest();

    const attributes = { 'preheat.cache': definition.name, 'preheat.keys': ids.length };
    const work = (context: QueryContext) =>
      tracer.startActiveSpan('preheat.load', { attributes }, async (span) => {
        try {
          const values = await this.callLoader(call, context, caller);
          const finishing = call.inspection?.finish();
          if (finishing) await finishing;
          return values;
        } catch (error) {
          this.counts.failures++;
          span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
          throw error;
        } finally {
          span.end();
        }
      });
    const values = await bulkhead.run(priority, work, { source, observer: call, isNested: depth > 0 });

    onLoaded();
    // The next batch's query goes out first, so that Postgres works while this one is encoded.
    const isWarmed = priority === 'background';
    if (isWarmed) await nextTurn();
    const shared = { stamp, loadedAt, isWarmed, allocate };
    const results: (Entry | Failure)[] = [];
    let bytes = 0;
    for (const id of ids) {
      if (bytes > BYTES_PER_TURN) bytes = await nextTurn(0);
      try {
        const entry = this.encode(id, values.get(id), call, shared);
        bytes += entry.record.length;
        results.push(entry);
      } catch (error) {
        results.push(new Failure(error));
      }
    }
    return results;
  }

  private callLoader(
    call: LoaderCall,
    context: QueryContext,
    caller: AsyncResource | undefined,
  ): Promise<Map<string, unknown>> {
    const { definition, loader, inspector } = this.parts;
    const load = () =>
      definition.policy === 'version' ? this.loadWithVersions(call, context) : loader.load(call, context);
    if (caller) {
      call.doNotKeep();
      return caller.runInAsyncScope(
        runInScope<ReturnType<typeof load>>,
        undefined,
        currentScope() as Scope,
        load,
      );
    }
    call.inspection = inspector?.begin(call);
    return this.watchingContext(load);
  }

  private watchingContext<T>(work: () => Promise<T>): Promise<T> {
    return this.context ? this.context.watch(work) : work();
  }

  /** A value and its version must come from one snapshot, or it could be filed under a version that it never had. */
  private async loadWithVersions(call: LoaderCall, context: QueryContext): Promise<Map<string, unknown>> {
    const { loader } = this.parts;
    const load = async (within: QueryContext) => {
      const values = await loader.load(call, within);
      const lacking = [...values.keys()].filter((id) => call.about(id).version === undefined);
      if (values.size > 0) this.setsVersions = lacking.length === 0;
      return { values, lacking };
    };
    if (this.setsVersions || !loader.hasSnapshots(context)) {
      const { values, lacking } = await load(context);
      if (lacking.length > 0 && !loader.hasSnapshots(context))
        throw new SetupError(
          `Cache "${call.definition.name}" must call setVersion() for each value that it loads.`,
        );
      for (const id of lacking) call.doNotKeep(id);
      return values;
    }
    return loader.inSnapshot(context, async (within) => {
      const versions = await loader.versions(call.ids, within);
      const { values, lacking } = await load(within);
      for (const id of lacking) call.about(id).version = versions.get(id);
      return values;
    });
  }

  private encode(
    id: string,
    first: unknown,
    call: LoaderCall,
    { stamp, loadedAt, isWarmed, allocate }: Batch,
  ): Entry {
    const { codec, lifetime, definition } = this.parts;
    const values: EncodedValue[] = [];
    // An instance that has not run the loader would not know which callers its value is wrong for.
    let isPrivate = !definition.shared || this.context?.isRead === true;
    const expiries = call.saidOf(id).expiries?.sort(byTime) ?? NO_EXPIRIES;
    for (let at = 0, value = first; ; at++) {
      const expiry = expiries[at];
      const expiresAt = Math.min(expiry?.time ?? Infinity, call.expiresAt);
      const encoded = codec.encode(value);
      isPrivate ||= encoded.isPrivate === true;
      values.push({ format: encoded.format, text: encoded.text, expiresAt });
      value = expiry?.next;
      if (value === undefined || expiresAt === call.expiresAt) break;
    }

    const renewAt = lifetime.renewAt(loadedAt, first === undefined);
    const record = encodeRecord(
      { loadedAt, renewAt, isWarmed, notes: call.encodeNotes(id), values },
      allocate,
    );
    const entry = new Entry(id, stamp, record, this.parts);
    if (!call.keeps(id)) {
      this.counts.uncached++;
      entry.keptIn = 'nowhere';
    } else if (isPrivate) entry.keptIn = 'memory';
    return entry;
  }
}

const byTime = (a: Expiry, b: Expiry) => a.time - b.time;

/** One bad row must not fail the reads that happened to share its batch, so a batch that fails is halved. */
async function isolatingFailures<T>(
  ids: readonly string[],
  run: (ids: readonly string[]) => Promise<T[]>,
  budget = { splits: MAX_SPLITS },
): Promise<(T | Failure)[]> {
  try {
    return await run(ids);
  } catch (error) {
    if (ids.length === 1 || isOutage(error) || error instanceof SetupError || (budget.splits -= 2) < 0)
      return ids.map(() => new Failure(error));
    const half = ids.length >> 1;
    const first = await isolatingFailures(ids.slice(0, half), run, budget);
    return [...first, ...(await isolatingFailures(ids.slice(half), run, budget))];
  }
}
