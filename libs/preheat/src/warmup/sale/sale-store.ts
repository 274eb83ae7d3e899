import { Injectable } from '@nestjs/common';
import type { Tally } from '../../cache/warm.js';
import { ChangeLog } from '../../freshness/change-log.js';
import { Deployment } from '../../postgres/deployment.js';
import { Postgres, type Query } from '../../postgres/postgres.js';
import { parseIdList } from '../id-list.js';
import type { Sale, SaleHolder, SalePlan } from './sale.js';

/** A sale is announced through the change log, so an instance that knows of none has nothing to poll. */
export const SALES_TOPIC = 'sales';

const CHUNK_SIZE = 10_000;
const STEPS_PER_SECOND = 4;
const SALES_REMEMBERED = 100;
const WRITE_TIMEOUT = 30_000;
export const LEASE = 3_000;
const LEASE_END = `now() + interval '${LEASE} ms'`;
const IS_ALIVE = `seen_at > now() - interval '10 s'`;
const IS_OURS = 'coalesce(scope = $1, true)';
const COUNTED = 'warmed + missing + failed';

const SALE = `id::text, cache, label, total, warmed, missing, failed, outcome, error,
  ${COUNTED} AS counted, rate_per_second AS "ratePerSecond", leased_until > now() AS "isLeased",
  (extract(epoch FROM start_at) * 1000)::float8 AS "startAt",
  (extract(epoch FROM keep_until) * 1000)::float8 AS "keepUntil"`;

const HOLDERS = `(
  SELECT coalesce(jsonb_agg(holdings -> id::text || jsonb_build_object('instance', instance) ORDER BY instance), '[]')
  FROM preheat.sale_holders WHERE holdings ? id::text AND ${IS_ALIVE} AND NOT is_over
)`;

export type Holdings = Record<string, Omit<SaleHolder, 'instance'>>;

/** The sales' tables. Nothing relies on a session, so a transaction pooler is no obstacle. */
@Injectable()
export class SaleStore {
  constructor(
    private readonly postgres: Postgres,
    private readonly log: ChangeLog,
    private readonly deployment: Deployment,
  ) {}

  get isInstalled(): boolean {
    return this.log.isInstalled;
  }

  /**
   * The sale is a draft, which nobody sees, until its last chunk is stored. One long transaction
   * would keep the feed from polling where the database has a single connection.
   */
  async create(plan: SalePlan, ids: readonly string[]): Promise<Sale> {
    const [sale] = (await this.postgres.query<Sale>(
      `INSERT INTO preheat.sales (cache, total, rate_per_second, start_at, keep_until, label, scope, is_draft)
       VALUES ($1, $2, $3, $4, $5, $6, $7, true) RETURNING ${SALE}`,
      [
        plan.cache,
        ids.length,
        plan.ratePerSecond,
        new Date(plan.startAt),
        new Date(plan.keepUntil),
        plan.label,
        this.deployment.scope,
      ],
      WRITE_TIMEOUT,
    )) as [Sale];
    for (let position = 0; position < ids.length; position += CHUNK_SIZE) {
      const chunk = [sale.id, position, JSON.stringify(ids.slice(position, position + CHUNK_SIZE))];
      await this.postgres.query('INSERT INTO preheat.sale_keys VALUES ($1, $2, $3)', chunk, WRITE_TIMEOUT);
    }
    await this.announce((query) =>
      query('UPDATE preheat.sales SET is_draft = false WHERE id = $1', [sale.id]),
    );
    return sale;
  }

  /** The sales that are not over, oldest first. */
  open(): Promise<Sale[]> {
    return this.postgres.query(
      `SELECT ${SALE} FROM preheat.sales WHERE ${IS_OURS} AND NOT (is_draft OR is_over) ORDER BY sales.id`,
      [this.deployment.scope],
    );
  }

  /** All sales, newest first, or just one. */
  withHolders(id?: string): Promise<(Sale & { holders: SaleHolder[] })[]> {
    return this.postgres.query(
      `SELECT ${SALE}, ${HOLDERS} AS holders FROM preheat.sales
       WHERE ${IS_OURS} AND NOT is_draft AND ($2::bigint IS NULL OR id = $2) ORDER BY sales.id DESC`,
      [this.deployment.scope, id],
    );
  }

  /** A stretch of a sale's keys, a fraction of a second's worth at a time. It ends early if the sale does. */
  async *steps({ id, ratePerSecond }: Sale, from: number, to: number): AsyncGenerator<string[]> {
    const size = Math.ceil(ratePerSecond / STEPS_PER_SECOND);
    let next: Promise<string[] | undefined> | undefined;
    for (let position = from - (from % CHUNK_SIZE); position < to; position += CHUNK_SIZE) {
      const chunk = (await next) ?? (await this.chunk(id, position));
      if (chunk.length === 0) return;
      const ids = chunk.slice(Math.max(from - position, 0), to - position);
      for (let at = 0; at < ids.length; at += size) {
        // The next chunk is read during this one's last step, and read again when due if that fails.
        const readsAhead = at + size >= ids.length && position + CHUNK_SIZE < to;
        next = readsAhead ? this.chunk(id, position + CHUNK_SIZE).catch(() => undefined) : undefined;
        yield ids.slice(at, at + size);
      }
    }
  }

  /** About `size` of a sale's keys, spread over its first, middle and last chunks. */
  async sample(id: string, total: number, size: number): Promise<string[]> {
    const starts = new Set([0, total / 2, total - 1].map((at) => Math.floor(at / CHUNK_SIZE) * CHUNK_SIZE));
    const ids: string[] = [];
    for (const position of starts) ids.push(...(await this.chunk(id, position)));
    const spacing = Math.ceil(ids.length / size);
    return ids.filter((_, at) => at % spacing === 0);
  }

  /** The sale as it stands, if it is unfinished and no other instance runs it. */
  claim(id: string): Promise<Sale | undefined> {
    return this.update(id, `leased_until = ${LEASE_END}`, 'outcome IS NULL AND leased_until <= now()');
  }

  /** A lease that has lapsed stays so, for whoever claims it first. */
  async renew(id: string): Promise<void> {
    await this.update(id, `leased_until = ${LEASE_END}`, 'outcome IS NULL AND leased_until > now()');
  }

  /**
   * Counts the keys that follow `sale.counted`, and renews the lease. Gives nothing if the sale was
   * cancelled, or if they were counted already: a paused runner may wake to find that another took over.
   */
  count(sale: Sale, { warmed, missing, failed }: Tally): Promise<Sale | undefined> {
    return this.update(
      sale.id,
      `warmed = warmed + $2, missing = missing + $3, failed = failed + $4, leased_until = ${LEASE_END}`,
      `outcome IS NULL AND ${COUNTED} = $5`,
      [warmed, missing, failed, sale.counted],
    );
  }

  async finish(id: string): Promise<void> {
    await this.update(id, `outcome = 'done'`, 'outcome IS NULL');
  }

  cancel(id: string): Promise<void> {
    return this.close(id, `outcome = 'cancelled'`);
  }

  /** A sale that is unfinished by then has failed, and so have the keys that it never reached. */
  end(id: string, errorIfUnfinished: string): Promise<void> {
    return this.close(
      id,
      `failed = total - warmed - missing, outcome = coalesce(outcome, 'failed'),
       error = CASE WHEN outcome IS NULL THEN $2 END`,
      [errorIfUnfinished],
    );
  }

  /** Not a part of the heartbeat in Redis, since a sale must show its holders without Redis, and across sites. */
  async report(instance: string, holdings: Holdings): Promise<void> {
    await this.postgres.query(
      `WITH gone AS (DELETE FROM preheat.sale_holders WHERE instance IN (
         SELECT instance FROM preheat.sale_holders WHERE NOT ${IS_ALIVE} AND instance <> $1 FOR UPDATE SKIP LOCKED
       ))
       INSERT INTO preheat.sale_holders (instance, holdings) VALUES ($1, $2)
       ON CONFLICT (instance) DO UPDATE SET holdings = excluded.holdings, seen_at = now()`,
      [instance, JSON.stringify(holdings)],
    );
  }

  private async chunk(id: string, position: number): Promise<string[]> {
    const [row] = await this.postgres.query<{ ids: string }>(
      'SELECT ids FROM preheat.sale_keys WHERE sale = $1 AND position = $2',
      [id, position],
    );
    return row ? parseIdList(row.ids) : [];
  }

  private async update(id: string, changes: string, condition: string, values: number[] = []) {
    const [sale] = await this.postgres.query<Sale>(
      `WITH sales AS (UPDATE preheat.sales SET ${changes} WHERE id = $1 AND ${condition} RETURNING *)
       SELECT ${SALE} FROM sales`,
      [id, ...values],
    );
    return sale;
  }

  /** Deletes the sale's keys, the oldest of the sales that are over, and drafts that were never finished. */
  private close(id: string, changes: string, values: string[] = []): Promise<void> {
    return this.announce(async (query) => {
      await query(
        `DELETE FROM preheat.sales WHERE (is_draft AND keep_until < now())
           OR id IN (SELECT id FROM preheat.sales WHERE is_over AND id <> $1 ORDER BY id DESC OFFSET $2)`,
        [id, SALES_REMEMBERED - 1],
      );
      const ending = `UPDATE preheat.sales SET is_over = true, ${changes} WHERE id = $1 AND NOT is_over`;
      await query(ending, [id, ...values]);
      await query('DELETE FROM preheat.sale_keys WHERE sale = $1', [id]);
    });
  }

  /** Commits a change together with the news of it. */
  private announce(change: (query: Query) => Promise<unknown>): Promise<void> {
    return this.postgres.transaction(async (query) => {
      await change(query);
      await this.log.append({ topic: SALES_TOPIC, keys: null, gone: false }, { query });
    }, WRITE_TIMEOUT);
  }
}
