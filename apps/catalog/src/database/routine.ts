import { hash } from 'node:crypto';
import type { PreparedQuery } from 'nestjs-preheat';
import type { EntityManager } from 'typeorm';

/**
 * A query for the ids in `$1`, kept in Postgres as a function. Planning a loader's query costs several times as
 * much as running it for one id. A function keeps its plan, which a prepared statement cannot do behind every pooler.
 */
export class Routine {
  /** It ends in a hash of the query, so that two releases can run side by side. */
  readonly name: string;
  readonly call: PreparedQuery;
  private readonly definition: string;

  constructor(purpose: string, columns: string, query: string) {
    // The plan may be made while the tables are small, and must still use their indexes.
    this.definition = `(bigint[]) RETURNS SETOF record LANGUAGE plpgsql STABLE
      SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
      AS $$ BEGIN RETURN QUERY ${query}; END $$`;
    this.name = `${purpose}_${hash('sha1', columns + this.definition).slice(0, 8)}`;
    // The call names the columns. In the definition, one named json would keep a dump of Postgres 13 from restoring on 18.
    this.call = { text: `SELECT * FROM ${this.name}($1) AS (${columns})`, prepareAs: this.name };
  }

  /** Runs no DDL if it is there, so a service needs no right to create anything once `preheat migrate` has run. */
  async install(manager: EntityManager): Promise<void> {
    const missing = await manager.query<unknown[]>('SELECT WHERE to_regproc($1) IS NULL', [this.name]);
    if (missing.length > 0) await manager.query(`CREATE FUNCTION ${this.name}${this.definition}`);
  }
}
