import { afterEach, describe, expect, it } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { Cache, Cached, Composer, Freshness, type LoadContext, ReadyBody } from '../index.js';
import { ManualClock, MemoryChangeLog, PreheatTestingModule } from '../testing/index.js';

const IDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];

@Cached({ name: 'price', key: 'integer' })
class Prices extends Cache<number, number> {
  endsAt: Date | undefined;

  override load(ids: readonly number[], { expireAt }: LoadContext<number>) {
    if (this.endsAt) expireAt(7, this.endsAt, 0);
    return Promise.resolve(new Map(ids.map((id) => [id, id])));
  }
}

let app: TestingModule;
afterEach(() => app.close());

/** A list that has been composed, and recalled a few times. */
async function setUp(endsAfter?: number) {
  const [clock, changeLog] = [new ManualClock(), new MemoryChangeLog()];
  app = await Test.createTestingModule({
    imports: [PreheatTestingModule.forRoot({ clock, changeLog, entities: [] })],
    providers: [Prices],
  }).compile();
  app.useLogger(false);
  await app.init();
  const [prices, composer] = [app.get(Prices), app.get(Composer)];
  if (endsAfter) prices.endsAt = new Date(clock.now() + endsAfter);
  composer.compose('list', await prices.readMany(IDS), () => new ReadyBody('[]'));
  const recall = () => composer.recall('list')?.source;
  expect([recall(), recall(), recall()]).toEqual(['memory', 'memory', 'memory']);
  return { prices, recall, clock, changeLog, catchUp: () => app.get(Freshness).catchUp() };
}

describe('a list that is recalled again and again', () => {
  it('ends when one of its parts changes', async () => {
    const { prices, recall } = await setUp();

    await prices.invalidate(7);

    expect(recall()).toBeUndefined();
  });

  it('ends when the time of one of its parts comes', async () => {
    const { recall, clock, catchUp } = await setUp(5_000);

    clock.advance('5s');
    await catchUp();

    expect(recall()).toBeUndefined();
  });

  it('is marked stale while the feed is down', async () => {
    const { recall, clock, changeLog, catchUp } = await setUp();

    changeLog.isReachable = false;
    clock.advance('101ms');
    await catchUp();

    expect(recall()).toBe('stale');
  });
});
