/** A reason why the result of a load cannot be kept fresh. */
export interface Obstacle {
  /**
   * - `effect`: running it changes something, so every call must run, once.
   * - `session`: it reads what a request may have set on its connection.
   * - `input`: it reads something whose changes go unseen.
   */
  readonly kind: 'effect' | 'session' | 'input';
  /** Completes "runs uncached, because…", and says what to do. */
  readonly reason: string;
  /** Listing this name under the `functions` option removes the obstacle. */
  readonly function?: string;
}

export const input = (reason: string): Obstacle => ({ kind: 'input', reason });

export const effect = (what: string): Obstacle => ({
  kind: 'effect',
  reason: `it ${what}. Move the part that only reads to a method of its own, and cache that.`,
});

const session = (what: string): Obstacle => ({
  kind: 'session',
  reason: `it ${what}, which can differ between callers. Pass what differs as an argument, and filter by it in the query.`,
});

/** One of the application's own settings, such as a tenant for row-level security. */
export const customSetting = (what: string): Obstacle => ({ ...session(what), function: 'current_setting' });

/** These change how a statement runs, and never what it gives. */
const HARMLESS_SETTINGS = /^(transaction|\w+_timeout|work_mem|jit|enable_\w+|plan_cache_mode|\w+_cost)$/i;

export function obstaclesInSetting(name = 'something'): Obstacle[] {
  if (HARMLESS_SETTINGS.test(name)) return [];
  return [(name.includes('.') ? customSetting : session)(`sets ${name} on its connection`)];
}

export const clock = (what: string): Obstacle => ({
  kind: 'input',
  function: 'now',
  reason:
    `it ${what}, so its result can change with no write. Pass the time as an argument. ` +
    'If `ttl` or expireAt() takes care of that, say so with `functions: { now: [] }`.',
});

export const unknownFunction = (name: string, mayWrite: boolean): Obstacle => ({
  kind: mayWrite ? 'effect' : 'input',
  function: name,
  reason:
    `it calls ${name}(), which may read or change anything. If it only reads tables, ` +
    `list them, as in \`functions: { ${name}: ['a_table'] }\`.`,
});
