import type pg from 'pg';
import type { Generalized } from '../dependencies/generalize.js';
import type { QueryConfig } from '../postgres/checkout.js';
import type { SettingValues } from '../postgres/session.js';
import type { WatchedClient } from '../postgres/watched-client.js';
import type { CallerFlight } from './caller-flight.js';
import type { Plan } from './plans.js';
import type { Query } from './query-entries.js';
import type { QueryScope } from './query-scope.js';
import type { ResultOptions } from './rows.js';
import { type Value, valuesOf } from './values.js';

type Options = Exclude<QueryConfig, string> & ResultOptions & { binary?: boolean; rows?: number };

const NO_OPTIONS: Options = {};
let reads = 0;

/** One of the application's SELECTs, from when it is issued until it is answered. */
export class Read implements Query {
  /** Its place among all reads and loads. */
  readonly number = Read.nextNumber();
  readonly options: Options;
  readonly values: readonly Value[];
  /** Set once its session is known. */
  plan!: Plan;
  /** Set once it is known to be one that can be cached. */
  id: string | undefined = undefined;
  /** Set if a look in Redis was not worth its time. */
  skipsRedis = false;
  /** Set if other reads may wait for its load. */
  flight: CallerFlight | undefined = undefined;

  constructor(
    readonly client: WatchedClient,
    private readonly config: QueryConfig,
    given: unknown[] | undefined,
    readonly sql: Generalized,
    readonly scope: QueryScope | undefined,
    readonly maxStaleness: number,
    /** The feed's mark for when it was issued. */
    readonly mark: number,
  ) {
    this.options = typeof config === 'string' ? NO_OPTIONS : config;
    this.values = valuesOf(given ?? (this.options.values as unknown[] | undefined) ?? []);
  }

  static nextNumber(): number {
    return ++reads;
  }

  /** Whether pg would give its rows all at once, as text. */
  static isPlain({ client }: WatchedClient, config: QueryConfig, given: unknown): boolean {
    const { binary, rows, types, values }: Options = typeof config === 'string' ? NO_OPTIONS : config;
    const isOdd = binary || rows || Array.isArray(types) || (client as { binary?: boolean }).binary;
    return !isOdd && Array.isArray(given ?? values ?? []);
  }

  get custom(): SettingValues {
    return this.client.session?.custom ?? {};
  }

  get driver(): Query['driver'] {
    return this.client.driver.name;
  }

  /** What to give pg. Its older versions write into the config, which must not be the caller's own. */
  get arguments(): [config: QueryConfig, values: unknown[]] {
    const { config, values } = this;
    if (typeof config === 'string') return [config, values as Value[]];
    return [
      Object.create(config, { values: { value: values, writable: true } }) as QueryConfig,
      values as Value[],
    ];
  }

  /** The same as plain data, and with no name, for another connection or another text. */
  get unnamed(): pg.QueryConfig {
    const { config, options } = this;
    const { rowMode, types, query_timeout } = options as Options & { query_timeout?: number };
    const text = typeof config === 'string' ? config : (config.text as string);
    return { text, rowMode, types, query_timeout } as pg.QueryConfig;
  }
}
