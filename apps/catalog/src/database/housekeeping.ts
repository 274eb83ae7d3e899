import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Schedule } from 'nestjs-preheat';
import { FOLD_COUNTS_SQL } from '../listings/fold-counts.sql.js';
import { AdminDatabase } from './admin-database.js';

const PERIOD_MS = 5_000;
const RECEIPT_LIFETIME = '1 day';

/** Each instance skips the rows that another has taken. The limit is far above what one period brings. */
export const CHORES_SQL = `
  SELECT catch_up_prices();
  ${FOLD_COUNTS_SQL};
  DELETE FROM stock_receipts WHERE idempotency_key IN (
    SELECT idempotency_key FROM stock_receipts WHERE created_at < now() - interval '${RECEIPT_LIFETIME}'
    LIMIT 100000 FOR UPDATE SKIP LOCKED
  )`;

/** Updates the products that were locked when their variants changed, sums up the lists' counts, and forgets old idempotency keys. */
@Injectable()
export class Housekeeping implements OnApplicationBootstrap {
  constructor(
    private readonly database: AdminDatabase,
    private readonly schedule: Schedule,
  ) {}

  onApplicationBootstrap(): void {
    this.schedule.every('catalog housekeeping', PERIOD_MS, () =>
      this.database.write((manager) => manager.query(CHORES_SQL)),
    );
  }
}
