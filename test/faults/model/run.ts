import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Duration, ExistenceFilters, Freshness, UnavailableError } from 'nestjs-preheat';
import { invalidationTopic } from '../../../libs/preheat/src/cache/cache.js';
import { restamp, warm } from '../../../libs/preheat/src/cache/warm.js';
import { Item, Maker } from '../../integration/library/entities.js';
import { BOUND, type Tally } from '../history/judge.js';
import { Ledger, type State } from '../history/ledger.js';
import { type Instance, makerOf, type View, World } from './world.js';

export const IDS = [1, 2, 3];

/** The steps that a history is made of, and the model that each answer is checked against. */
export class Run {
  readonly violations: string[] = [];
  private readonly world = new World();
  private readonly clock = this.world.clock;
  private readonly ledger = new Ledger(() => this.clock.elapsed());
  private readonly instances: Instance[] = [];
  private readonly underWay = new Set<Promise<unknown>>();
  private serial = 0;
  /** From the first outage or held answer until `heal`, a stale mark or a refusal is excused. */
  private isTroubled = false;
  /** By item, the serial of its last delete; and the same as of the last time that all had caught up. */
  private readonly deletedAt = new Map<number, number>();
  private knownDeletedAt = new Map<number, number>();

  constructor(private readonly outcomes: Tally) {}

  async begin(): Promise<void> {
    await Promise.all([this.write(1), this.write(2), this.writeMaker(1), this.writeMaker(2)]);
    this.instances.push(await this.world.startInstance(), await this.world.startInstance());
  }

  /** Once all is well again, every instance gives the latest rows, and then gives them from memory. */
  async end(): Promise<void> {
    await this.heal();
    for (const [at, { cache }] of this.instances.entries()) {
      for (const id of IDS) this.read(at, id);
      await this.flowUntil(() => this.underWay.size === 0);
      if (IDS.some((id) => this.world.items.has(id) && !cache.peek(id)))
        this.violations.push(`Instance ${at} keeps nothing.`);
    }
    await Promise.all(this.instances.map(({ app }) => app.close()));
  }

  async write(id: number): Promise<void> {
    this.world.log.commit({ entity: Item, after: { id } });
    await this.set(id, ++this.serial);
  }

  async delete(id: number): Promise<void> {
    this.world.log.commit({ entity: Item, before: { id } });
    this.deletedAt.set(id, ++this.serial);
    await this.set(id, undefined);
  }

  async writeMaker(ofItem: number): Promise<void> {
    const [id, serial] = [makerOf(ofItem), ++this.serial];
    this.world.log.commit({ entity: Maker, after: { id } });
    this.world.makers.set(id, serial);
    await this.ledger.commit(new Map([[`maker ${id}`, { serial }]]), async () => {});
  }

  /** Changes every item that exists, and logs just one change, to every key. */
  async writeInBulk(): Promise<void> {
    if (!this.world.log.isReachable) return;
    const logged = this.world.log.append({ topic: invalidationTopic('item'), keys: null, gone: false });
    await Promise.all([logged, ...[...this.world.items.keys()].map((id) => this.set(id, ++this.serial))]);
  }

  /** Another history, in which every item exists, with nothing in the log to say so. */
  async restore(): Promise<void> {
    this.world.log.beginEpoch();
    await Promise.all(IDS.map((id) => this.set(id, ++this.serial)));
  }

  read(instance: number, id: number): void {
    const { cache } = this.instances[instance]!;
    this.check(id, async () => cache.peek(id) ?? cache.read(id));
  }

  getAll(instance: number): void {
    const values = this.instances[instance]!.cache.getMany(IDS);
    IDS.forEach((id, at) => this.check(id, async () => ({ source: 'get', value: (await values)[at] })));
  }

  runJob(instance: number, job: 'poll' | 'warm' | 'refresh' | 'restamp' | 'filter'): void {
    const { app, path } = this.instances[instance]!;
    const ids = IDS.map(String);
    const jobs = {
      poll: () => app.get(Freshness).catchUp(),
      warm: () => warm(path, ids, { share: true }),
      refresh: () => warm(path, ids, { loadedAfter: this.clock.now() }),
      restamp: () => restamp(path, ids),
      filter: () => app.get(ExistenceFilters).maintain(new AbortController().signal),
    };
    this.track(jobs[job]().catch(expectUnavailable));
  }

  jump(duration: Duration): void {
    this.clock.advance(duration);
  }

  rollRedisBack(writes: number): void {
    this.world.redis.lag = writes;
  }

  hold(what: 'loads' | 'polls'): void {
    this.isTroubled = this.gateOf(what).isShut = true;
  }

  release(what: 'loads' | 'polls', which: number): void {
    this.gateOf(what).releaseOne(which);
  }

  loseDatabase(): void {
    this.isTroubled = true;
    this.world.log.isReachable = false;
  }

  async heal(): Promise<void> {
    const { log, loads } = this.world;
    log.isReachable = true;
    log.gate.open();
    loads.open();
    await this.flowUntil(() => this.underWay.size === 0);
    this.clock.advance('300ms'); // An open breaker's pause.
    for (const { app, path } of this.instances) {
      await app.get(Freshness).catchUp();
      await this.flowUntil(() => path.source.hotKeys(0).then(Boolean, () => false));
    }
    this.knownDeletedAt = new Map(this.deletedAt);
    this.isTroubled = false;
  }

  private gateOf(what: 'loads' | 'polls') {
    return what === 'loads' ? this.world.loads : this.world.log.gate;
  }

  private set(id: number, serial: number | undefined): Promise<void> {
    if (serial === undefined) this.world.items.delete(id);
    else this.world.items.set(id, serial);
    const state = serial === undefined ? undefined : { serial };
    return this.ledger.commit(new Map([[`item ${id}`, state]]), async () => {});
  }

  private check(id: number, read: () => Promise<{ source: string; value: View | undefined }>): void {
    const startedAt = this.clock.elapsed();
    const goneBefore = this.knownDeletedAt.get(id) ?? 0;
    const convict = (fault: string) =>
      void this.violations.push(`Item ${id}, read at ${startedAt} ms: ${fault}`);
    const note = (outcome: string) => {
      this.outcomes.add(outcome);
      if (!this.isTroubled && (outcome === 'stale' || outcome === 'refused'))
        convict(`needlessly ${outcome}`);
    };
    const judge = ({ source, value }: Awaited<ReturnType<typeof read>>) => {
      note(source);
      const horizon = source === 'stale' && value ? -Infinity : startedAt - BOUND;
      const allows = (row: string, serial?: number) =>
        this.ledger.allows(row, horizon, (state: State) => state?.serial === serial);
      if (!allows(`item ${id}`, value?.item)) convict(`write ${value?.item} from ${source} is late`);
      if (value && !allows(`maker ${makerOf(id)}`, value.maker)) convict(`its maker from ${source} is late`);
      if (value && value.item < goneBefore) convict('it is known to be deleted');
    };
    this.track(read().then(judge, (error) => (expectUnavailable(error), note('refused'))));
  }

  private track(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work
      .catch((error: unknown) => this.violations.push(String(error)))
      .finally(() => this.underWay.delete(tracked));
    this.underWay.add(tracked);
  }

  /** The clock stands still meanwhile, so nothing can be waiting for a deadline. */
  private async flowUntil(isDone: () => boolean | Promise<boolean>): Promise<void> {
    const giveUpAt = Date.now() + 20_000;
    while (!(await isDone())) {
      if (Date.now() > giveUpAt) throw new Error('Work is stuck although every store answers.');
      await nextTurn();
    }
  }
}

function expectUnavailable(error: unknown): void {
  if (!(error instanceof UnavailableError)) throw error;
}
