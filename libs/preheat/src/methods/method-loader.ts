import type { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LoaderCall } from '../cache/loader-call.js';
import type { Loader } from '../cache/loader.js';
import { messageOf } from '../errors.js';
import { effect, input, type Obstacle, unknownFunction } from '../dependencies/obstacles.js';
import { currentLoad } from '../postgres/load-context.js';
import type { Load, Statement } from '../postgres/load.js';
import { isCausedByOutage } from '../postgres/outage.js';
import type { ArgumentKeys } from './argument-keys.js';
import type { ContextReads, Storage } from '../context/context-reads.js';
import { HiddenReads } from './hidden-reads.js';
import { EncodedResult, type MethodCodec } from './method-codec.js';
import { inEmptyContexts } from '../context/other-contexts.js';
import type { OwnWrites } from './own-writes.js';
import { snapshotOf, type SqlInspector } from '../dependencies/sql-inspector.js';
import { changesOrLocks, isOneSelect } from './writes.js';

const WRITES = effect('writes to the database or locks rows');
const NO_SQL = input(
  "it ran no SQL that can be seen on PreheatModule's pool. Query that pool, or give it policy: 'ttl'.",
);
const NESTED = input('it reads a cache or a cached method whose answer could not be kept. See to that one.');

/** One run of the method whose result is not cached. */
export interface Run {
  readonly result: PromiseSettledResult<unknown>;
  /**
   * - `all`: it is an error, which the callers that waited for it share.
   * - `first`: it answers one caller, and the rest make their own calls.
   * - `none`: it lacked its caller's context, so each caller makes its own call.
   * - `retry`: the next load can be kept.
   */
  answers: 'all' | 'first' | 'none' | 'retry';
  /** It may have changed something, so it must not be run again for the caller that it answers. */
  readonly hasEffect?: boolean;
}

/** The callers that wait for one key, and the runs that are there for them, by ticket. */
export interface Waiting {
  /** The async context of each. */
  readonly callers: Set<AsyncResource>;
  readonly runs: Map<number, Run>;
}

interface Parts {
  readonly invoke: (args: unknown[]) => unknown;
  readonly keys: ArgumentKeys;
  readonly codec: MethodCodec;
  /** Absent if the method is vouched for. */
  readonly context: ContextReads | undefined;
  readonly inspector: SqlInspector;
  readonly ownWrites: OwnWrites;
}

/**
 * Calls a method as a cache's loader. A result that must not be cached goes round the cache: the
 * entry holds only a ticket for it, and is dropped once it has answered those who wait.
 */
export class MethodLoader implements Loader<string> {
  readonly waiting = new Map<string, Waiting>();
  /** Told when the method turns out to need its caller's context, or to change something. */
  onNeedsCaller: () => void = () => {};
  private tickets = 0;

  constructor(private readonly parts: Parts) {}

  async load([id = '']: readonly string[]): Promise<Map<string, unknown>> {
    const call = LoaderCall.current as LoaderCall;
    const outcome = await this.run(id, call);
    if (outcome instanceof EncodedResult) return new Map([[id, outcome]]);
    call.add({ uncacheable: 'it is a ticket.' });
    this.waiting.get(id)?.runs.set(++this.tickets, outcome);
    return new Map([[id, this.tickets]]);
  }

  versions = () => Promise.resolve(new Map<string, string>());
  hotKeys = () => Promise.resolve([]);

  private async run(id: string, call: LoaderCall): Promise<EncodedResult | Run> {
    const { invoke, keys, context } = this.parts;
    const load = currentLoad() as Load;
    const statements: Statement[] = [];
    const hidden = new HiddenReads();
    let [hasReturned, hasWritten, wasStopped, lacksContext] = [false, false, false, false];

    const onStatement = (statement: Statement) => {
      const sql = statement.text ?? '';
      const effects = this.effectsOf(sql, call);
      if (effects.length > 0) this.report(call, effects);
      // A write belongs in its caller's context and transaction, and nobody asked for a refresh's.
      // A read that lacks its caller's tenant could be of the whole table.
      if (effects.length > 0 ? lacksContext || !hasReturned : lacksContext && isOneSelect(sql)) {
        wasStopped = true;
        hidden.ignoreRejections();
        throw new Error(
          `The cached method ${call.definition.name} was stopped, to run in its caller's context.`,
        );
      }
      hasWritten ||= effects.length > 0;
      if (hasReturned) return;
      hidden.hasRunSql = true;
      statements.push(snapshotOf(statement));
    };
    call.inspection = { onStatement, finish: () => ({ dependencies: [] }) };

    // Prisma merges the lookups of one turn into one statement, and loads start in batches.
    await nextTurn();
    const args = keys.argumentsOf(id);
    const read = new Set<Storage>();
    const onRead = (storage: Storage, unsetValue?: unknown) => {
      if (!context || hasReturned || read.has(storage)) return;
      read.add(storage);
      context.add(storage, unsetValue);
      lacksContext ||= context.areSetFor(this.waiting.get(id)?.callers ?? []);
    };
    if (context) load.onContextRead = onRead;
    const method = () => inEmptyContexts(onRead, async () => invoke(args));
    const [result] = await Promise.allSettled([hidden.watch(method)]);
    hasReturned = true;
    load.onContextRead = undefined;
    // A write that it did not wait for is seen only if it takes its connection before the load ends.
    await nextTurn();
    if (wasStopped || lacksContext) return { result, answers: 'none' };
    const outcome = hasWritten ? undefined : await this.judge(id, call, result, statements, hidden);
    return outcome && !hasWritten ? outcome : { result, answers: 'first', hasEffect: true };
  }

  /** What can be told before the statement runs. */
  private effectsOf(sql: string, { definition }: LoaderCall): Obstacle[] {
    if (changesOrLocks(sql)) return [WRITES];
    return this.parts.ownWrites
      .writersCalledBy(sql)
      .filter((name) => !Object.hasOwn(definition.functions, name))
      .map((name) => unknownFunction(name, true));
  }

  /** Decides whether the result of a run that wrote nothing can be kept. */
  private async judge(
    id: string,
    call: LoaderCall,
    result: Run['result'],
    statements: readonly Statement[],
    hidden: HiddenReads,
  ): Promise<EncodedResult | Run> {
    const { keys, inspector } = this.parts;
    const hasFailed = result.status === 'rejected';
    if (hasFailed && (currentLoad()?.outage !== undefined || isCausedByOutage(result.reason)))
      throw result.reason;

    const basis = call.basisOf(id);
    const isNestedKept = !('uncacheable' in basis);
    const { obstacles: inSql, hasInstalled } = await inspector.examine(call, statements, () =>
      keys.argumentsOf(id),
    );
    if (inSql.length > 0) return this.refuse(call, result, inSql);
    if (hasFailed || hasInstalled) return { result, answers: hasFailed ? 'all' : 'retry' };

    if (call.definition.policy === 'event') {
      const unseen = await hidden.obstacles();
      if (unseen.length > 0) return this.refuse(call, result, unseen);
      if (statements.length === 0 && 'dependencies' in basis && basis.dependencies.length === 0)
        return this.refuse(call, result, [NO_SQL]);
    }
    return 'dependencies' in call.basisOf(id)
      ? this.encode(call, result)
      : this.refuse(call, result, isNestedKept ? [] : [NESTED]);
  }

  private encode(call: LoaderCall, result: PromiseFulfilledResult<unknown>): EncodedResult | Run {
    try {
      const { codec, context } = this.parts;
      const encoded = codec.encode(result.value);
      // An instance that has not run the method would not know which callers it is wrong for.
      return new EncodedResult(context?.isEmpty === false ? { ...encoded, isPrivate: true } : encoded);
    } catch (error) {
      return this.refuse(call, result, [input(`its result cannot be stored. ${messageOf(error)}`)]);
    }
  }

  private refuse(call: LoaderCall, result: Run['result'], obstacles: readonly Obstacle[]): Run {
    const isDirect = obstacles.some(needsCaller);
    if (isDirect || result.status === 'fulfilled') this.report(call, obstacles);
    const hasEffect = obstacles.some(({ kind }) => kind === 'effect');
    return { result, hasEffect, answers: isDirect && !hasEffect ? 'none' : 'first' };
  }

  private report(call: LoaderCall, obstacles: readonly Obstacle[]): void {
    if (obstacles.some(needsCaller)) this.onNeedsCaller();
    this.parts.inspector.warn(call.definition, obstacles);
  }
}

const needsCaller = ({ kind }: Obstacle) => kind !== 'input';
