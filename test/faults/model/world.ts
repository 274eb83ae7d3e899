import { Test } from '@nestjs/testing';
import { Cache, Cached, type LoadContext, Readiness, UnavailableError } from 'nestjs-preheat';
import { ManualClock, MemoryChangeLog, PreheatTestingModule } from 'nestjs-preheat/testing';
import type { Poll } from '../../../libs/preheat/src/freshness/change-log.js';
import { KeyScan } from '../../../libs/preheat/src/guards/key-scan.js';
import { CacheRegistry } from '../../../libs/preheat/src/nest/cache-registry.js';
import { type Claim, Records, type Write } from '../../../libs/preheat/src/stores/records.js';
import { RedisStore } from '../../../libs/preheat/src/stores/redis.js';
import { Item, Maker } from '../../integration/library/entities.js';

/** The serials of the writes that an item and its maker were last given. */
export interface View {
  item: number;
  maker: number;
}

export const makerOf = (id: number) => id % 2;

@Cached({
  name: 'item',
  watch: Item,
  joins: [Maker],
  ttl: '1m',
  guards: { existenceFilter: true },
  refresh: { onHit: true },
})
class Items extends Cache<number, View> {
  constructor(private readonly query: (ids: readonly number[]) => Promise<Map<number, View>>) {
    super();
  }

  override load(ids: readonly number[], { dependsOn }: LoadContext<number>) {
    for (const id of ids) dependsOn(id, Maker, makerOf(id));
    return this.query(ids);
  }
}

/** Holds back answers that have been worked out already, as a slow network does. */
export class Gate {
  isShut = false;
  private readonly held: (() => void)[] = [];

  async pass<T>(answer: T): Promise<T> {
    if (this.isShut) await new Promise<void>((resolve) => this.held.push(resolve));
    return answer;
  }

  releaseOne(which: number): void {
    this.held.splice(which % this.held.length, 1)[0]?.();
  }

  open(): void {
    this.isShut = false;
    for (const release of this.held.splice(0)) release();
  }
}

class SlowChangeLog extends MemoryChangeLog {
  readonly gate = new Gate();

  override async poll(cursor: Poll | undefined): Promise<Poll> {
    return this.gate.pass(await super.poll(cursor));
  }
}

/** The worst Redis there could be: it keeps every record that it was given, and any may come back. */
class Hoard {
  /** How many writes back it looks. */
  lag = 0;
  private readonly records = new Map<string, Buffer[]>();

  async read(keys: string[]) {
    return keys.map((key) => this.find(key) ?? null);
  }

  async claim(claims: Claim[]) {
    return claims.map(({ key, rejected }) => (!rejected && this.find(key)) || 1);
  }

  async store(writes: Write[]): Promise<void> {
    for (const { key, record } of writes)
      this.records.set(key, [...(this.records.get(key) ?? []), Buffer.from(record)]);
  }

  release(): void {}

  private find(key: string): Buffer | undefined {
    const all = this.records.get(key) ?? [];
    return all[Math.max(all.length - 1 - this.lag, 0)];
  }
}

/** The real read path, feed and guards of several instances, over stores that are all in memory. */
export class World {
  readonly clock = new ManualClock();
  readonly log = new SlowChangeLog();
  readonly loads = new Gate();
  readonly redis = new Hoard();
  readonly items = new Map<number, number>();
  readonly makers = new Map<number, number>();

  async startInstance() {
    const { clock, log, items } = this;
    const scan = {
      isComplete: async () => true,
      count: () => this.query(() => items.size),
      pages: () => [this.query(() => [...items.keys()].map(String))],
    };
    const app = await Test.createTestingModule({
      imports: [PreheatTestingModule.forRoot({ clock, changeLog: log, entities: [Item, Maker] })],
      providers: [{ provide: Items, useValue: new Items((ids) => this.query(() => this.viewsOf(ids))) }],
    })
      .overrideProvider(Records)
      .useValue(this.redis)
      .overrideProvider(KeyScan)
      .useValue(scan)
      .compile();
    Object.defineProperty(app.get(RedisStore), 'isWorthTrying', { value: true });
    app.useLogger(false);
    await app.init();
    await app.get(Readiness).whenReady;
    return { app, cache: app.get(Items), path: app.get(CacheRegistry).paths[0]! };
  }

  private async query<T>(read: () => T): Promise<T> {
    if (!this.log.isReachable) throw new UnavailableError('Postgres is out of reach.');
    return this.loads.pass(read());
  }

  private viewsOf(ids: readonly number[]): Map<number, View> {
    const existing = ids.filter((id) => this.items.has(id));
    return new Map(
      existing.map((id) => [id, { item: this.items.get(id)!, maker: this.makers.get(makerOf(id))! }]),
    );
  }
}

export type Instance = Awaited<ReturnType<World['startInstance']>>;
