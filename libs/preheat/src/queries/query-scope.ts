import type { Basis } from '../cache/basis.js';
import type { Functions } from '../cache/definition.js';
import type { Obstacle } from '../dependencies/obstacles.js';
import { currentScope, runInScope, type Scope } from '../postgres/call-scope.js';

/** What became of one of the application's statements. */
export interface Outcome {
  readonly sql: string | undefined;
  readonly isRead: boolean;
  /** Under `queries: 'observe'` a hit is sent too. */
  readonly kind: 'hit' | 'miss' | 'bypass';
  readonly wasSent: boolean;
  /** What it took of Postgres, or saved it. */
  readonly milliseconds: number;
  /** Why it could not be cached. */
  readonly obstacle?: Obstacle;
  /** What its rows depend on, for a scope that `collects`. Never rejects. */
  readonly basis?: Basis | Promise<Basis>;
}

export interface ScopeOptions {
  /** How far behind a commit its statements may be. Without it, they are cached as they would be outside. */
  readonly maxStaleness?: number;
  readonly isUncached?: boolean;
  readonly functions?: Functions;
  readonly onOutcome?: (outcome: Outcome) => void;
  /** Makes it a scope that `collects`, and hears what the entries that it reads depend on. */
  readonly onBasis?: (basis: Basis | Promise<Basis>) => void;
  readonly onOwnPromise?: Scope['onOwnPromise'];
  readonly onContextRead?: Scope['onContextRead'];
  /** A cache class has loaded for it. */
  readonly onLoad?: (cache: string) => void;
  readonly onFinish?: () => void;
}

/** Says how the statements of a piece of work are cached, and hears what became of them. An inner one can only be stricter. */
export class QueryScope implements Scope {
  readonly outer: QueryScope | undefined = QueryScope.current;
  isFinished = false;
  unanswered = 0;
  readonly maxStaleness: number | undefined;
  readonly isUncached: boolean;
  readonly functions: Functions | undefined;
  /** Whether its result, or that of a scope around it, may be kept. */
  readonly collects: boolean;
  readonly onOwnPromise: Scope['onOwnPromise'];
  readonly onContextRead: Scope['onContextRead'];
  /** The feed's mark for the newest data that it has seen. Time never runs backwards within one call of a method. */
  readonly seen: { mark: number };

  constructor(private readonly options: ScopeOptions) {
    const { outer } = this;
    const { maxStaleness = outer?.maxStaleness } = options;
    this.maxStaleness = maxStaleness && Math.min(maxStaleness, outer?.maxStaleness ?? Infinity);
    this.isUncached = options.isUncached === true || outer?.isUncached === true;
    this.functions = options.functions ?? outer?.functions;
    this.collects = options.onBasis !== undefined || outer?.collects === true;
    this.onOwnPromise = options.onOwnPromise ?? outer?.onOwnPromise;
    this.onContextRead = options.onContextRead;
    this.seen = outer?.maxStaleness === undefined ? { mark: -1 } : outer.seen;
  }

  static get current(): QueryScope | undefined {
    return currentScope() as QueryScope | undefined;
  }

  run<T>(work: () => T | PromiseLike<T>): Promise<T> {
    return runInScope(this, work);
  }

  see(mark: number): void {
    if (this.maxStaleness !== undefined && mark > this.seen.mark) this.seen.mark = mark;
  }

  finish(): void {
    this.isFinished = true;
    this.options.onFinish?.();
  }

  report(outcome: Outcome): void {
    if (!this.isFinished) this.options.onOutcome?.(outcome);
    this.outer?.report(outcome);
  }

  noteLoad(cache: string): void {
    this.options.onLoad?.(cache);
    this.outer?.noteLoad(cache);
  }

  add(basis: Basis | Promise<Basis>): void {
    this.options.onBasis?.(basis);
    this.outer?.add(basis);
  }
}

/** Sends all that one piece of work reads to Postgres: its queries, its cached methods and its cache classes. */
export async function uncached<T>(work: () => T | PromiseLike<T>): Promise<T> {
  return new QueryScope({ isUncached: true }).run(work);
}
