import type { EventEmitter } from 'node:events';
import type pg from 'pg';
import { AS_TEXT, OWN_TYPES } from './own-types.js';

/** A row as Postgres sent it. */
export type TextRow = readonly (string | null)[];

/** What pg's own client and pg-native do each in its own way. */
export interface Driver {
  readonly name: 'pg' | 'pg-native';
  /** False once the connection is broken or closing. */
  readonly isOpen: boolean;
  /** Idle, in a transaction, or in a failed one, as Postgres last said. */
  readonly status: 'I' | 'T' | 'E' | undefined;
  /** Passes on each row that arrives, until the returned function is called. */
  tap(onRow: (row: TextRow) => void): () => void;
}

interface Internals {
  readonly _queryable?: boolean;
  readonly _ending?: boolean;
  readonly connection: EventEmitter;
  readonly native?: EventEmitter & {
    readonly pq: Libpq;
    _types: pg.CustomTypesConfig;
    getTransactionStatus?(): Driver['status'] | null;
  };
}

interface Libpq {
  ntuples(): number;
  nfields(): number;
  getvalue(row: number, field: number): string;
  getisnull(row: number, field: number): boolean;
}

export const isNative = (client: object) => 'native' in client;

export const clientClassOf = (pool: pg.Pool) => (pool as pg.Pool & { Client: typeof pg.Client }).Client;

/** pg hides the password from a spread. */
export const optionsOf = ({ options }: pg.Pool): pg.PoolConfig => ({
  ...options,
  password: options.password,
});

/**
 * pg-native ignores a statement's `types`, and would read our rows with the application's parsers. So its parsers
 * are swapped while a statement of ours runs. Those are sent only on a connection that is idle.
 */
export function honourOwnTypes(client: pg.ClientBase): void {
  const { native } = client as unknown as Internals;
  if (!native) return;
  const query = client.query.bind(client) as (...statement: unknown[]) => Promise<unknown>;
  const usual = native._types;
  client.query = ((config: pg.QueryConfig | undefined, ...rest: unknown[]) => {
    const types = config?.types;
    if (types !== OWN_TYPES && types !== AS_TEXT) return query(config, ...rest);
    native._types = types;
    return query(config, ...rest).finally(() => (native._types = usual));
  }) as pg.ClientBase['query'];
}

/** `onSetting` is called when Postgres says that one of the session's settings has changed, as after a reload. */
export function driverOf(client: pg.ClientBase, onSetting: () => void): Driver {
  const internals = client as unknown as Internals;
  return internals.native
    ? new NativeDriver(internals, internals.native)
    : new JavaScriptDriver(internals, onSetting);
}

abstract class BaseDriver {
  constructor(protected readonly client: Internals) {}

  get isOpen(): boolean {
    return this.client._queryable === true && !this.client._ending;
  }
}

class JavaScriptDriver extends BaseDriver implements Driver {
  readonly name = 'pg';
  status: Driver['status'] = undefined;

  constructor(client: Internals, onSetting: () => void) {
    super(client);
    client.connection.on('parameterStatus', onSetting);
    client.connection.prependListener('readyForQuery', ({ status }: Driver) => (this.status = status));
  }

  tap(onRow: (row: TextRow) => void): () => void {
    const { connection } = this.client;
    const listener = ({ fields }: { fields: TextRow }) => onRow(fields);
    connection.on('dataRow', listener);
    return () => connection.off('dataRow', listener);
  }
}

class NativeDriver extends BaseDriver implements Driver {
  readonly name = 'pg-native';

  constructor(
    client: Internals,
    private readonly native: NonNullable<Internals['native']>,
  ) {
    super(client);
  }

  get status(): Driver['status'] {
    return this.native.getTransactionStatus?.() ?? undefined;
  }

  tap(onRow: (row: TextRow) => void): () => void {
    const { native } = this;
    const { pq } = native;
    const listener = () => {
      const fields = { length: pq.nfields() };
      for (let row = 0, rows = pq.ntuples(); row < rows; row++)
        onRow(Array.from(fields, (_, field) => (pq.getisnull(row, field) ? null : pq.getvalue(row, field))));
    };
    native.on('result', listener);
    return () => native.off('result', listener);
  }
}
