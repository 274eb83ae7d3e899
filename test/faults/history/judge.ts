import type { Ledger, State } from './ledger.js';
import { candidatesFor, hasVariant } from './rows.js';

/** The service's default `maxStaleness`. */
export const BOUND = 100;
/** Half of what a read waits for a poll before it takes a stale answer. */
const STALL = 125;
/** A poll waits for Postgres and then for its own process. It cannot outlast the bound unless one of them takes this long. */
const SLOW_STEP = BOUND / 2;
/** An instance goes on marking its answers until one of its polls is quick again. */
const AFTER_A_STALL = 500;
/** Of each kind of violation. */
const KEPT_EXAMPLES = 10;

export type Question =
  | { kind: 'detail' | 'offer'; id: string }
  | { kind: 'batch'; ids: string[] }
  | { kind: 'list'; categoryId: string };

export interface Read {
  readonly question: Question;
  readonly instance: number;
  readonly startedAt: number;
}

export interface Product {
  id: string;
  stock: number;
  variants: { stock: number }[];
  shop?: { id: string; name: string };
}

export interface Reply {
  readonly status: number;
  /** The `detail` of `Cache-Status`, or `database` for a miss. Under `queries: true` it starts with `exact`. */
  readonly source: string;
  readonly retryAfter?: string;
  readonly body: Product & { items: Product[]; missing: string[]; total: number };
}

export type Violation =
  | 'late'
  | 'false 404'
  | 'uncommitted'
  | 'wrong list'
  | 'no answer'
  | 'needless stale mark'
  | 'needless 503'
  | 'bad answer';

/** Postgres, or an instance by its number. */
type Casualty = 'postgres' | number;

export class Tally<Name extends string = string> extends Map<Name, number> {
  add(name: Name, count = 1): void {
    this.set(name, (this.get(name) ?? 0) + count);
  }
}

/** Checks each answer against the ledger as it arrives, and keeps only counts and a few examples. */
export class Judge {
  /** Unmarked answers that were checked, one for each product in a batch or a list. */
  reads = 0;
  readonly counts = new Tally();
  readonly violations = new Tally<Violation>();
  readonly examples: string[] = [];
  private readonly witnessedAt = new Map<Casualty, number>();
  private readonly stalledUntil = new Map<Casualty, number>();
  private readonly slowUntil = new Map<Casualty, number>();
  private readonly lostUntil = new Map<Casualty, number>();

  constructor(
    private readonly ledger: Ledger,
    private readonly describeMoment: () => string = () => '',
  ) {}

  /** A read that overlaps `fault` may be stale or a 503 if Postgres is lost, and unanswered if its instance is. */
  async excusing(casualty: Casualty, fault: () => Promise<void>): Promise<void> {
    this.lostUntil.set(casualty, Infinity);
    await fault();
    this.lostUntil.set(casualty, performance.now());
  }

  /**
   * Call it whenever Postgres, or an instance, has answered this process, which also runs the proxies. A long
   * gap means that the machine starved one of them. Polls are then slow, and a stale mark is the right answer.
   */
  witness(who: Casualty = 'postgres'): void {
    if (this.isStalled(who)) {
      this.counts.add(who === 'postgres' ? 'stalls' : 'stalls of an instance');
      this.stalledUntil.set(who, performance.now() + AFTER_A_STALL);
    }
    this.witnessedAt.set(who, performance.now());
  }

  /** How long Postgres has kept a poll waiting, or an instance a probe. Polls that outlast the bound are marked for. */
  witnessWait(who: Casualty, milliseconds: number): void {
    if (milliseconds >= SLOW_STEP) this.slowUntil.set(who, performance.now() + AFTER_A_STALL);
  }

  /** An instance that was killed is not starved, so its silence excuses nothing. */
  expectSilence(instance: number): void {
    this.witnessedAt.delete(instance);
  }

  noAnswer(read: Read, error: unknown): void {
    if (!this.isExcused(read, read.instance)) this.convict('no answer', read, String(error));
  }

  answer(read: Read, reply: Reply): void {
    const { question, startedAt } = read;
    const { status, source, body } = reply;
    if (status === 503) {
      this.counts.add('503');
      if (!this.isExcused(read, 'postgres')) this.convict('needless 503', read);
      if (!reply.retryAfter) this.convict('bad answer', read, 'no Retry-After');
      return;
    }
    if (status !== 200 && !(status === 404 && 'id' in question))
      return this.convict('bad answer', read, `status ${status}, ${JSON.stringify(body)}`);

    const isStale = source === 'stale';
    const mayBeStale =
      question.kind !== 'offer' && (this.isExcused(read, 'postgres') || this.hadSlowPolls(read));
    if (!mayBeStale) this.counts.add('may not be stale');
    if (isStale && !mayBeStale) this.convict('needless stale mark', read);
    this.counts.add(question.kind);
    this.counts.add(`from ${source}`);

    // A stale mark waives the bound for values. It never does for an absence.
    const isExact = source.startsWith('exact');
    const horizon = startedAt - (isExact || question.kind === 'offer' ? 0 : BOUND);
    const products = 'id' in question ? (status === 200 ? [body] : []) : body.items;
    const missing = 'id' in question ? (status === 404 ? [question.id] : []) : (body.missing ?? []);
    for (const product of products) this.checkProduct(read, product, isStale ? -Infinity : horizon);
    for (const id of missing) {
      if (!this.ledger.allows(`product ${id}`, horizon, (state) => !state))
        this.convict('false 404', read, id);
    }
    this.counts.add('absent', missing.length);
    if (isExact) this.counts.add('exact reads', products.length + missing.length);
    if (!isStale) this.reads += products.length + missing.length;

    if (question.kind !== 'list') {
      const asked = 'id' in question ? [question.id] : question.ids;
      const expected = asked.filter((id) => !missing.includes(id)).join();
      if (products.map(({ id }) => id).join() !== expected)
        this.convict('bad answer', read, 'other products');
    } else if (!isStale) {
      this.checkList(read, question.categoryId, body, horizon);
    }
  }

  private checkProduct(read: Read, { id, stock, variants, shop }: Product, horizon: number): void {
    this.checkRow(read, `product ${id}`, stock, horizon);
    if (hasVariant(id)) this.checkRow(read, `variant ${id}`, variants[0]?.stock, horizon);
    if (shop) this.checkRow(read, `shop ${shop.id}`, Number(shop.name), horizon);
  }

  private checkRow(read: Read, row: string, serial: number | undefined, horizon: number): void {
    const isThatWrite = (state: State) => state !== undefined && state.serial === serial;
    if (this.ledger.allows(row, horizon, isThatWrite)) return;
    const wasCommitted = this.ledger.allows(row, -Infinity, isThatWrite);
    this.convict(wasCommitted ? 'late' : 'uncommitted', read, `${row} as of write ${serial}`);
  }

  private checkList(read: Read, categoryId: string, { items, total }: Reply['body'], horizon: number): void {
    const listed = new Set(items.map(({ id }) => id));
    let [fewest, most] = [0, 0];
    for (const id of candidatesFor(categoryId)) {
      const may = (isIn: boolean) =>
        this.ledger.allows(`product ${id}`, horizon, (state) => (state?.categoryId === categoryId) === isIn);
      const isListed = listed.delete(id);
      if (!may(isListed))
        this.convict('wrong list', read, `product ${id} ${isListed ? 'in' : 'not in'} ${categoryId}`);
      if (!may(false)) fewest++;
      if (may(true)) most++;
    }
    if (listed.size > 0) this.convict('wrong list', read, `products ${[...listed].join()}`);
    if (total < fewest || total > most) this.convict('wrong list', read, `a total of ${total}`);
  }

  private isStalled(who: Casualty): boolean {
    return performance.now() - (this.witnessedAt.get(who) ?? Infinity) > STALL;
  }

  private hadSlowPolls({ startedAt, instance }: Read): boolean {
    return (['postgres', instance] as const).some(
      (who) => startedAt <= (this.slowUntil.get(who) ?? -Infinity),
    );
  }

  private isExcused({ startedAt, instance }: Read, casualty: Casualty): boolean {
    const wasStarved = (who: Casualty) =>
      this.isStalled(who) || startedAt <= (this.stalledUntil.get(who) ?? -Infinity);
    if (casualty === 'postgres' && (wasStarved('postgres') || wasStarved(instance))) return true;
    return startedAt <= (this.lostUntil.get(casualty) ?? -Infinity);
  }

  private convict(violation: Violation, { question, instance, startedAt }: Read, detail = ''): void {
    this.violations.add(violation);
    if (this.violations.get(violation)! > KEPT_EXAMPLES) return;
    const took = Math.round(performance.now() - startedAt);
    this.examples.push(
      `${violation}: ${detail} (${question.kind}, instance ${instance}, took ${took} ms) ${this.describeMoment()}`,
    );
  }
}
