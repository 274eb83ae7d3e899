import type { Type } from '@nestjs/common';
import { SetupError } from '../errors.js';
import type { KeyShape } from '../guards/key-check.js';
import { keyShapeOf, projection } from '../tables/watched-keys.js';
import type { WatchedTable } from '../tables/watched-table.js';
import type { Tuning } from '../tuning.js';

export type Policy = 'event' | 'version' | 'ttl';

/**
 * Vouches for SQL functions, which otherwise make a result uncacheable: each name, with all the tables
 * that it reads. `now: []` vouches for every use of the clock.
 */
export type Functions = Readonly<Record<string, readonly string[]>>;

/** `CacheOptions`, checked, and resolved against the tables. */
export interface Definition extends Tuning {
  readonly name: string;
  readonly policy: Policy;
  readonly key: KeyShape;
  readonly watches: readonly WatchedTable[];
  readonly joins: readonly WatchedTable[];
  /** The watches and joins that need a trigger. */
  readonly triggered: readonly WatchedTable[];
  readonly relations?: readonly string[];
  readonly batchBy?: string;
  readonly functions: Functions;
  readonly exact: boolean;
  readonly ignoreContext?: boolean;
  /** The library wrote its SQL, from its watches and joins. */
  readonly hasDefaultLoader?: boolean;
  /** It is a cached method's, and learns what it depends on from each load. */
  readonly isMethod?: boolean;
  readonly shape?: string | number;
  readonly classes: readonly Type[];
}

/** `owner` names the cache in errors. */
export function defineCache(
  owner: string,
  options: Omit<Definition, 'key' | 'watches' | 'joins' | 'triggered'> & { readonly key?: KeyShape },
  watches: readonly WatchedTable[],
  joins: readonly WatchedTable[],
): Definition {
  const key = options.key ?? (watches[0] && keyShapeOf(watches[0]));
  if (!key)
    throw new SetupError(`${owner} watches nothing, so it must name its key type, as in key: 'uuid'.`);

  // Throws for a watch that does not fit the key.
  for (const one of watches) projection(options.name, key, one);

  const triggered = options.policy === 'event' ? [...watches, ...joins] : [];
  const definition = { ...options, key, watches, joins, triggered };
  const conflict = conflictIn(definition);
  if (conflict) throw new SetupError(`${owner} ${conflict}`);
  return definition;
}

function conflictIn(definition: Definition): string | undefined {
  const { policy, key, batchBy, guards, pinned, refresh, ttl, triggered } = definition;
  if (batchBy !== undefined && (typeof key === 'string' || !(batchBy in key))) {
    return `has batchBy: '${batchBy}', which is not a field of its key. Give it a composite key with that field.`;
  }
  if (guards.existenceFilter && (policy !== 'event' || !definition.watches[0]?.isByPrimaryKey)) {
    return "can have an existence filter only with policy: 'event' and a first watch that goes by the primary key.";
  }
  if (pinned && policy === 'ttl')
    return "is pinned, so under policy: 'ttl' nothing would ever reload it. Drop one of the two.";
  if (definition.maxStaleness === 0 && policy === 'ttl')
    return "has maxStaleness: 0, but under policy: 'ttl' it hears of no commit. Drop one of the two.";

  const outlivesExpiry = pinned || triggered.length > 0;
  const slowTier = refresh.tiers?.find((tier) => tier.every >= ttl * (1 - guards.jitter));
  if (slowTier && !outlivesExpiry) {
    return `would expire before its tier "${slowTier.name}" is refreshed. Raise ttl, or refresh that tier more often.`;
  }
  return undefined;
}
