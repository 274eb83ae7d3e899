import type { Obstacle } from '../dependencies/obstacles.js';
import type { Warnings } from '../dependencies/warnings.js';
import { BYPASS } from '../queries/bypasses.js';
import { type Outcome, QueryScope, type ScopeOptions } from '../queries/query-scope.js';
import { addTime, count, type Usage } from '../queries/savings.js';
import type { Clock } from '../time/clock.js';
import type { MethodDefinition } from './definition.js';
import { isLazyQuery, sentBy } from './lazy-query.js';
import { Limits } from './limits.js';

interface Parts {
  readonly definition: MethodDefinition;
  readonly maxStaleness: number | undefined;
  readonly usage: Usage;
  readonly warnings: Warnings;
  readonly clock: Clock;
}

const optionsFor = (unkept?: Obstacle) => (unkept === BYPASS.switchedOff ? { isUncached: true } : undefined);

/** Calls a method once, as its caller's own call, in a scope whose statements are cached. */
export class MethodRunner {
  private readonly limits: Limits | undefined;
  private readonly defaults: ScopeOptions;

  constructor(private readonly parts: Parts) {
    const { definition, maxStaleness, clock } = parts;
    const { timeout, concurrency, functions } = definition;
    if (timeout !== undefined || concurrency !== undefined) this.limits = new Limits(definition, clock);
    this.defaults = { maxStaleness, functions: Object.keys(functions).length > 0 ? functions : undefined };
  }

  /** `unkept` is why a method that keeps its results will not keep this one. */
  run(call: () => unknown, unkept?: Obstacle): Promise<unknown> {
    if (unkept) this.warn(unkept, 'keeps no result');
    const scope = this.newScope(optionsFor(unkept), unkept);
    return this.limit(() => scope.run(call));
  }

  /** As `run`, but a lazy query that the method returns stays one. A limit must see the query end, so it starts that. */
  runLazily(call: () => unknown, unkept?: Obstacle): PromiseLike<unknown> {
    if (this.limits || this.parts.definition.keepsResults) return this.run(call, unkept);
    let query: PromiseLike<unknown> | undefined;
    const result = this.newScope(optionsFor(unkept), unkept, () => query === undefined).run(() => {
      const value = call();
      if (!isLazyQuery(value)) return value;
      query = value;
      return undefined;
    });
    return query ? sentBy(query, () => this.run(() => query, unkept)) : result;
  }

  limit<T>(call: () => Promise<T>): Promise<T> {
    return this.limits ? this.limits.run(call) : call();
  }

  /** It counts the call when that ends: as a hit if it sent no read, and as a bypass if any could not be cached. */
  newScope(options?: ScopeOptions, unkept?: Obstacle, isCall = () => true): QueryScope {
    const { usage, definition } = this.parts;
    let kind: Outcome['kind'] = definition.keepsResults ? 'miss' : 'hit';
    let obstacle = unkept;
    const onOutcome = (outcome: Outcome) => {
      options?.onOutcome?.(outcome);
      if (!outcome.isRead) return;
      addTime(usage, outcome);
      if (outcome.kind === 'miss') kind = 'miss';
      if (!outcome.obstacle || definition.policy === 'ttl') return;
      if (!obstacle || obstacle.kind === 'passing') obstacle = outcome.obstacle;
      this.warn(outcome.obstacle);
    };
    const onFinish = () => isCall() && count(usage, obstacle ? 'bypass' : kind, obstacle);
    return new QueryScope({ ...this.defaults, onFinish, ...options, onOutcome });
  }

  warn({ kind, reason }: Obstacle, what?: string): void {
    if (kind !== 'passing') this.parts.warnings.say(this.parts.definition.name, reason, what);
  }
}
