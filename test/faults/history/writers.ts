import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import { isOutage } from 'nestjs-preheat';
import type { Dice } from './dice.js';
import { Tally } from './judge.js';
import type { Ledger, States } from './ledger.js';
import {
  categoriesOf,
  FILLER,
  hasVariant,
  PRODUCT_IDS,
  SHOP_IDS,
  shopOf,
  STATE,
  statesFrom,
} from './rows.js';

/** Writes to those rows that `claim` grants, and returns what it left them as. */
type Statement = (turn: {
  client: Client;
  dice: Dice;
  serial: number;
  claim: (table: string, ids: string[]) => string[];
}) => Promise<States>;

const VARIANT_IDS = PRODUCT_IDS.filter(hasVariant);
const DELETABLE_IDS = PRODUCT_IDS.filter((id) => !hasVariant(id));

/** A third of all reads and writes go to ten products, so that they often meet. */
export const someProduct = (dice: Dice) => String(dice.between(1, dice.oneIn(3) ? 10 : PRODUCT_IDS.length));

const updating =
  (kind: string, sql: string, choose: (dice: Dice) => string[]): Statement =>
  ({ client, dice, serial, claim }) =>
    statesFrom(client, sql, [claim(kind, choose(dice)), serial]);

const SET_STOCK = `UPDATE products SET stock = $2 WHERE id = ANY($1) RETURNING ${STATE.product}`;

const STATEMENTS = {
  update: updating('product', SET_STOCK, (dice) => [someProduct(dice)]),
  'bulk update': updating('product', SET_STOCK, (dice) => dice.shuffle(PRODUCT_IDS).slice(0, 30)),
  'variant update': updating(
    'variant',
    `UPDATE product_variants SET stock = $2 WHERE id = ANY($1) RETURNING ${STATE.variant}`,
    (dice) => [dice.pick(VARIANT_IDS)],
  ),
  'shop update': updating(
    'shop',
    `UPDATE shops SET name = $2 WHERE id = ANY($1) RETURNING ${STATE.shop}`,
    (dice) => [dice.pick(SHOP_IDS)],
  ),
  'insert, move or hide': ({ client, dice, serial, claim }) => {
    const id = someProduct(dice);
    return statesFrom(
      client,
      `INSERT INTO products (id, stock, shop_id, category_id, published, name, price)
       SELECT unnest($1::bigint[]), $2, $3, $4, $5, 'Pan', 10
       ON CONFLICT (id) DO UPDATE SET stock = $2, category_id = $4, published = $5 RETURNING ${STATE.product}`,
      [claim('product', [id]), serial, shopOf(id), dice.pick(categoriesOf(id)), !dice.oneIn(6)],
    );
  },
  delete: ({ client, dice, claim }) =>
    statesFrom(client, `DELETE FROM products WHERE id = ANY($1) RETURNING ${STATE.deletedProduct}`, [
      claim('product', [dice.pick(DELETABLE_IDS)]),
    ]),
} satisfies Record<string, Statement>;

const MIX = [
  ...Object.keys(STATEMENTS),
  ...['update', 'variant update', 'insert, move or hide'].flatMap((name) => [name, name, name]),
] as (keyof typeof STATEMENTS)[];

export const KINDS_OF_WRITE = [...Object.keys(STATEMENTS), 'long', 'rolled back', 'overtaken'];

/** Plain SQL, in transactions that overlap. Each row has one writer at a time, so the ledger knows its order. */
export class Writers {
  readonly counts = new Tally();
  private serial = 0;
  private lastCommitted = 0;
  private isHeld = false;
  private readonly claimed = new Set<string>();
  private readonly open = new Set<Client>();

  constructor(
    private readonly ledger: Ledger,
    private readonly connect: () => Promise<Client>,
  ) {}

  async run(dice: Dice, signal: AbortSignal): Promise<void> {
    let client: Client | undefined;
    while (!signal.aborted) {
      await sleep(dice.between(5, 40));
      try {
        client ??= await this.connect();
        const names = Array.from({ length: dice.between(1, 3) }, () => dice.pick(MIX));
        if (!this.isHeld) await this.transact(client, dice, names);
      } catch (error) {
        if (!isOutage(error)) throw error;
        void client?.end();
        client = undefined;
      }
    }
    await client?.end();
  }

  /** A transaction so large that the rows which it changes last are not logged by key. */
  async updateEverything(): Promise<void> {
    const client = await this.connect();
    await this.holding(async () => {
      await client.query(`BEGIN; UPDATE products SET price = price + 1 WHERE ${FILLER}`);
      const states = await statesFrom(client, SET_STOCK, [PRODUCT_IDS, ++this.serial]);
      await this.ledger.commit(states, () => client.query('COMMIT'));
    });
    await client.end();
  }

  /** Runs `work` with no transaction open. */
  async holding(work: () => Promise<void>): Promise<void> {
    this.isHeld = true;
    while (this.open.size > 0) await sleep(10);
    await work();
    this.isHeld = false;
  }

  private async transact(client: Client, dice: Dice, names: typeof MIX): Promise<void> {
    const mine = new Set<string>();
    const claim = (kind: string, ids: string[]) => {
      const free = ids.filter((id) => !this.claimed.has(`${kind} ${id}`));
      for (const id of free) for (const set of [mine, this.claimed]) set.add(`${kind} ${id}`);
      return free;
    };
    const serial = ++this.serial;
    const states: States = new Map();
    this.open.add(client);
    try {
      await client.query('BEGIN');
      for (const name of names) {
        const written = await STATEMENTS[name]({ client, dice, serial, claim });
        for (const [row, state] of written) states.set(row, state);
        if (written.size > 0) this.counts.add(name);
      }
      if (dice.oneIn(12)) {
        this.counts.add('long');
        await sleep(dice.between(150, 500));
      }
      if (dice.oneIn(6)) {
        this.counts.add('rolled back');
        await client.query('ROLLBACK');
        return;
      }
      await this.ledger.commit(states, () => client.query('COMMIT'));
      this.counts.add('commits');
      if (serial < this.lastCommitted) this.counts.add('overtaken');
      this.lastCommitted = serial;
    } finally {
      this.open.delete(client);
      for (const row of mine) this.claimed.delete(row);
    }
  }
}
