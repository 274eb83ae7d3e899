import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import { Cache, Cached, PreheatHealthIndicator, Readiness, Schedule } from '../index.js';
import { ManualClock, MemoryChangeLog, PreheatTestingModule, TestTables } from '../testing/index.js';
import type { Poll } from './change-log.js';
import { Feed } from './feed.js';

@Entity()
class Lamp {
  @PrimaryColumn('integer') id!: number;
  @Column('integer', { default: 10 }) price!: number;
}

@Cached({ name: 'lamp', watch: Lamp })
class LampCache extends Cache<number, Lamp> {}

/** A poll sees what had committed when it began, and answers `takes` milliseconds later. */
class SlowLog extends MemoryChangeLog {
  readonly clock = new ManualClock();
  takes = 0;
  mostConnections = Infinity;
  running = 0;
  begun = 0;

  override async poll(cursor: Poll | undefined): Promise<Poll> {
    if (this.running >= this.mostConnections) throw new Error('too many clients already');
    const { takes } = this;
    this.begun++;
    const poll = await super.poll(cursor);
    this.running++;
    if (takes > 0) await this.clock.sleep(takes);
    this.running--;
    return poll;
  }
}

const turn = () => new Promise(setImmediate);
let running: { app: TestingModule; log: SlowLog };
afterEach(async () => {
  const { app, log } = running;
  log.takes = 0;
  log.clock.advance('1h');
  await app.close();
});

/** An instance that holds lamp 1. */
async function start() {
  const log = new SlowLog();
  const { clock } = log;
  const imports = [PreheatTestingModule.forRoot({ changeLog: log, clock })];
  const app = await Test.createTestingModule({ imports, providers: [LampCache] }).compile();
  running = { app, log };
  app.useLogger(false);
  await app.init();
  await app.get(Readiness).whenReady;
  const [cache, feed, tables] = [app.get(LampCache), app.get(Feed), app.get(TestTables)];
  await tables.save(Lamp, { id: 1 }, { id: 2 });
  await cache.get(1);

  const pass = async (milliseconds: number, atEachStep?: () => unknown) => {
    for (let left = milliseconds; left > 0; left -= 5) {
      clock.advance('5ms');
      await turn();
      await turn();
      await atEachStep?.();
    }
  };
  /** What the promise gives with no time passing. */
  const now = <T>(promise: Promise<T>) =>
    Promise.race([
      promise,
      turn()
        .then(turn)
        .then(() => 'waits'),
    ]);
  const source = () => now(cache.read(1).then((answer) => answer.source));
  const sourcesFor = async (milliseconds: number) => {
    const sources = new Set<string>();
    await pass(milliseconds, async () => sources.add(await source()));
    return [...sources];
  };
  const changeLamp = (id: number) =>
    log.commit({ entity: Lamp, before: { id, price: 1 }, after: { id, price: 2 } });
  const health = () => app.get(PreheatHealthIndicator).check().preheat;
  return { app, cache, feed, log, clock, pass, now, source, sourcesFor, changeLamp, health };
}

describe('an exact read', () => {
  it('shares one poll with all who ask in the same turn', async () => {
    const { feed, log, changeLamp } = await start();
    const { begun } = log;
    changeLamp(1);
    const { position } = feed.stamp;

    const outcomes = await Promise.all(Array.from({ length: 100 }, () => feed.pollFromNow()));

    expect([outcomes.every(Boolean), log.begun - begun, feed.stamp.position]).toEqual([
      true,
      1,
      position + 1,
    ]);
  });

  it('neither relies on the poll under way, nor queues behind it', async () => {
    const { feed, log, pass, now, changeLamp } = await start();
    log.takes = 20;
    const first = feed.pollFromNow();
    await pass(10);
    changeLamp(1);
    const mark = feed.now();
    const second = feed.pollFromNow();
    await turn();

    await pass(15);
    expect([await now(first), await now(second), feed.hasPolledSince(mark)]).toEqual([true, 'waits', false]);
    await pass(5);
    expect([await now(second), feed.hasPolledSince(mark)]).toEqual([true, true]);
  });

  it('gives up soon on a poll that hangs, and then at once until a poll is quick', async () => {
    const { feed, log, pass, now } = await start();
    log.takes = 500;
    const waiting = feed.pollFromNow();
    await pass(100);
    expect([await now(waiting), await now(feed.pollFromNow())]).toEqual([false, false]);

    log.takes = 0;
    await pass(600);
    expect(await feed.pollFromNow()).toBe(true);
  });

  it('does not wait for a feed that is down or has stopped', async () => {
    const { feed, log } = await start();
    log.isReachable = false;
    expect(await feed.pollFromNow()).toBe(false);
    log.isReachable = true;
    await feed.catchUp();
    await feed.stop();
    expect(await feed.pollFromNow()).toBe(false);
  });
});

describe('polls that overlap', () => {
  it('keep every hit fresh and unmarked while each takes 70 ms', async () => {
    const { log, pass, sourcesFor, health } = await start();
    log.takes = 70;
    await pass(300);

    expect([await sourcesFor(1_000), health()?.status]).toEqual([['memory'], 'up']);
  });

  it('take each change once, and never move the feed back', async () => {
    const { feed, log, pass, changeLamp } = await start();
    const [{ changes }, { position }] = [feed.counts, feed.stamp];
    for (const takes of [30, 10, 20]) {
      changeLamp(2);
      log.takes = takes;
      void feed.pollFromNow();
      await turn();
    }
    await pass(35);

    expect([feed.counts.changes - changes, feed.stamp.position - position]).toEqual([3, 3]);
  });

  it('start over once when they all find a new epoch', async () => {
    const { feed, log, pass } = await start();
    log.takes = 70;
    await pass(300);
    log.beginEpoch();
    await pass(300);

    expect(feed.counts.restarts).toBe(1);
  });

  it('do without a second connection if Postgres has none to spare', async () => {
    const { feed, log, pass } = await start();
    Object.assign(log, { takes: 70, mostConnections: 1 });

    await pass(500, () => expect(feed.failure).toBeUndefined());
    expect(feed.lag).toBeLessThan(150);
  });
});

describe('a feed that is slower than the bound', () => {
  it('is waited for once, up to 250 ms', async () => {
    const { cache, log, pass, now } = await start();
    log.takes = 900;
    await pass(110);
    const first = cache.read(1);

    await pass(245);
    expect(await now(first)).toBe('waits');
    await pass(5);
    expect(await now(first)).toMatchObject({ source: 'stale' });
  });

  it.each([120, 900, 1_200])('has what is held served at once, while polls take %i ms', async (takes) => {
    const { feed, log, clock, pass, source, sourcesFor, health } = await start();
    log.takes = takes;
    await pass(Math.max(takes * 2, 1_200) + 200);

    expect(await sourcesFor(takes * 2)).toEqual(['stale']);
    expect(health()).toMatchObject({ status: 'degraded', reasons: [expect.stringContaining('slow')] });
    expect(log.running).toBeLessThanOrEqual(1);

    log.takes = 0;
    await pass(takes + 50);
    expect([await source(), health()?.status]).toEqual(['memory', 'degraded']);
    clock.advance('5s');
    await feed.catchUp();
    expect(health()?.status).toBe('up');
  });

  it('costs as few timers for a thousand readers as for one', async () => {
    const { cache, log, clock, pass } = await start();
    log.takes = 200;
    await pass(110);
    const first = cache.read(1);
    await turn();
    const timers = jest.spyOn(clock, 'after');

    const others = Array.from({ length: 1_000 }, () => cache.read(1));
    await turn();
    expect(timers).not.toHaveBeenCalled();
    await pass(140);

    expect((await Promise.all([first, ...others])).every(({ source }) => source === 'memory')).toBe(true);
  });

  it('answers no reader from a poll that is too old for it', async () => {
    const { cache, log, pass, now } = await start();
    log.takes = 200;
    await pass(130);
    const early = cache.get(1);
    await pass(20);
    const late = cache.get(1);

    await pass(95);
    expect([await now(early), await now(late)]).toMatchObject([{ id: 1 }, 'waits']);
    await pass(40);
    expect(await now(late)).toMatchObject({ id: 1 });
  });
});

describe('an instance with no readers', () => {
  async function startIdle() {
    const instance = await start();
    /** How many polls there are in so many minutes, of which it makes one jump each. */
    const pollsIn = async (minutes: number, atEach?: () => void) => {
      const { begun } = instance.log;
      for (let minute = 0; minute < minutes; minute++) {
        atEach?.();
        instance.clock.advance('1m');
        await turn();
      }
      return instance.log.begun - begun;
    };
    await pollsIn(6);
    return { ...instance, pollsIn };
  }

  it('leaves Postgres alone, but for a check twice an hour, and wakes for a read', async () => {
    const { cache, pollsIn, changeLamp } = await startIdle();
    expect([await pollsIn(25), await pollsIn(10), await pollsIn(20)]).toEqual([0, 2, 0]);

    changeLamp(1);
    expect(await cache.read(1)).toMatchObject({ source: 'database' });
    expect(await pollsIn(3)).toBe(3);
  });

  it('stops checking on a database that has suspended meanwhile', async () => {
    const { log, pollsIn } = await startIdle();
    log.beginEpoch();
    await pollsIn(35);

    expect(await pollsIn(120)).toBe(0);
  });

  it('goes on polling while others write', async () => {
    const { pollsIn, changeLamp } = await startIdle();
    await pollsIn(30, () => changeLamp(2));

    expect(await pollsIn(20, () => changeLamp(2))).toBe(20);
  });

  it('rests the jobs that use Postgres', async () => {
    const { app } = await startIdle();
    const runs: string[] = [];
    const schedule = app.get(Schedule);
    schedule.every('chore', 1, async () => runs.push('chore'));
    await new Promise((resolve) =>
      schedule.every('other', 2, async () => resolve(0), { usesPostgres: false }),
    );

    expect(runs).toEqual([]);
  });
});
