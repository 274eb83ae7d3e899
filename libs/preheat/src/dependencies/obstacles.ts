import { tableLabel, type TableName } from '../freshness/watch.js';

/** A reason why the result of a load cannot be kept fresh. */
export interface Obstacle {
  /**
   * - `effect`: running it changes something, so every call must run, once.
   * - `session`: it reads what a request may have set on its connection.
   * - `input`: it reads something whose changes go unseen.
   * - `passing`: nothing is wrong with it, and another time it may be cached.
   */
  readonly kind: 'effect' | 'session' | 'input' | 'passing';
  /** Completes "runs uncached, because…", and says what to do. */
  readonly reason: string;
  /** Listing this name under the `functions` option removes the obstacle. */
  readonly function?: string;
  /** It is none to a cached query, whose key has the setting's value. */
  readonly isInKey?: boolean;
}

export const input = (reason: string): Obstacle => ({ kind: 'input', reason });

export const effect = (what: string): Obstacle => ({
  kind: 'effect',
  reason: `it ${what}. Cache only the part that reads.`,
});

const session = (what: string): Obstacle => ({
  kind: 'session',
  reason: `it ${what}, which can differ between callers. Pass what differs as an argument, and filter by it in the query.`,
});

/** One of the application's own settings, such as a tenant for row-level security. */
const customSetting = (what: string): Obstacle => ({ ...session(what), function: 'current_setting' });

export const readsSetting = (isInKey: boolean): Obstacle => ({
  ...customSetting('reads a setting of its connection'),
  isInKey,
});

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
    'Where `ttl` or expireAt() takes care of that, say so with `functions: { now: [] }`.',
});

export const unknownFunction = (name: string, mayWrite: boolean): Obstacle => ({
  kind: mayWrite ? 'effect' : 'input',
  function: name,
  reason:
    `it calls ${name}(), which may read or change anything. If it only reads tables, ` +
    `list them, as in \`functions: { ${name}: ['a_table'] }\`.`,
});

const labelsOf = (tables: readonly TableName[]) => [...new Set(tables.map(tableLabel))].sort();

export const cannotHaveTrigger = (relations: readonly TableName[]) =>
  input(`it reads ${labelsOf(relations).join(' and ')}, which can have no trigger.`);

export const lacksTrigger = (tables: readonly TableName[]) =>
  input(
    `it reads ${labelsOf(tables).join(' and ')}, where no trigger is installed. Add a migration with ` +
      `preheatMigration(['${labelsOf(tables).join("', '")}']) or \`nestjs-preheat sql\`, ` +
      'or in development give PreheatModule `install: true`.',
  );
