import { Injectable } from '@nestjs/common';
import pg from 'pg';
import { keySql, tableSql, type Watch } from '../freshness/watch.js';
import { ownQuery } from '../postgres/own-types.js';
import { withoutSpans } from '../postgres/without-spans.js';
import { Bulkhead } from './bulkhead.js';

/** Small enough that hashing one page does not hold hits up. */
const PAGE_SIZE = 5_000;

/** Reads every primary key of a table, visible or not, behind live reads. */
@Injectable()
export class KeyScan {
  constructor(private readonly bulkhead: Bulkhead) {}

  /** Under row security the scan would miss rows that a loader can see. */
  async isComplete({ table }: Watch): Promise<boolean> {
    const [row] = await this.query<{ isActive: boolean }>(
      'SELECT row_security_active($1::text) AS "isActive"',
      [tableSql(table)],
    );
    return !row?.isActive;
  }

  async count({ table }: Watch): Promise<number> {
    const [row] = await this.query<{ count: string }>(`SELECT count(*) FROM ${tableSql(table)}`, []);
    return Number(row?.count);
  }

  async *pages({ table }: Watch, by: readonly string[]): AsyncGenerator<string[]> {
    const columns = by.map(pg.escapeIdentifier).join(', ');
    const afterLast = `WHERE (${columns}) > (${by.map((_, index) => `$${index + 1}`).join(', ')})`;
    let last: string[] = [];
    for (;;) {
      const [page] = await this.query<{ keys: string[] | null }>(
        `SELECT json_agg(${keySql(by, 'page')} ORDER BY ${columns}) AS keys
         FROM (SELECT ${columns} FROM ${tableSql(table)} ${last.length > 0 ? afterLast : ''} ORDER BY ${columns} LIMIT ${PAGE_SIZE}) page`,
        last,
      );
      const keys = page?.keys ?? [];
      yield keys;
      const lastKey = keys[PAGE_SIZE - 1];
      if (lastKey === undefined) return;
      last = by.length === 1 ? [lastKey] : (JSON.parse(lastKey) as string[]);
    }
  }

  private query<Row>(sql: string, parameters: string[]): Promise<Row[]> {
    return this.bulkhead.run('background', ({ query }) =>
      withoutSpans(() => query<Row>(ownQuery(sql), parameters)),
    );
  }
}
