import { afterEach, expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SourceLoader } from '../../libs/preheat/src/cache/source-loader.js';
import { Tally } from './history/judge.js';
import { IDS, Run } from './model/run.js';

type Step = [method: keyof Run, ...args: unknown[]];

const instance = fc.constantFrom(0, 1);
const id = fc.constantFrom(...IDS);
const stream = fc.constantFrom('loads', 'loads', 'polls');

const step = (weight: number, method: keyof Run, ...args: fc.Arbitrary<unknown>[]) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(method), ...args) as fc.Arbitrary<Step>,
});

const anyStep = fc.oneof(
  step(20, 'read', instance, id),
  step(4, 'getAll', instance),
  step(8, 'write', id),
  step(2, 'delete', id),
  step(2, 'writeMaker', id),
  step(1, 'writeInBulk'),
  step(1, 'restore'),
  step(8, 'runJob', instance, fc.constantFrom('poll', 'warm', 'refresh', 'restamp', 'filter')),
  step(12, 'jump', fc.constantFrom('1ms', '25ms', '99ms', '101ms', '101ms', '101ms', '1s', '3s', '2m')),
  step(2, 'rollRedisBack', fc.nat(3)),
  step(2, 'hold', stream),
  step(5, 'release', stream, fc.nat(3)),
  step(1, 'loseDatabase'),
  step(3, 'heal'),
);

/** Each step is followed by some turns of the event loop, so work is caught at every stage. */
const history = fc.array(fc.tuple(anyStep, fc.nat(5)), { maxLength: 400, size: 'max' });

const keepsItsPromises = (outcomes: Tally) =>
  fc.asyncProperty(history, async (steps) => {
    const run = new Run(outcomes);
    await run.begin();
    for (const [[method, ...args], turns] of steps) {
      await Reflect.apply(run[method] as () => unknown, run, args);
      for (let turn = 0; turn < turns; turn++) await nextTurn();
    }
    await run.end();
    expect(run.violations).toEqual([]);
  });

const parameters = { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 40) };

afterEach(() => void jest.restoreAllMocks());

it('gives no late answer, false absence or needless refusal in any interleaving', async () => {
  const outcomes = new Tally();

  await fc.assert(keepsItsPromises(outcomes), parameters);

  for (const outcome of ['memory', 'redis', 'database', 'get', 'stale', 'refused'])
    expect([outcome, (outcomes.get(outcome) ?? 0) > 10]).toEqual([outcome, true]);
}, 600_000);

it('is caught once an entry is stamped when it is stored, and not before it is loaded', async () => {
  const load = Reflect.get(SourceLoader.prototype, 'load');
  jest.spyOn(SourceLoader.prototype, 'load').mockImplementation(async function (this: SourceLoader, ...args) {
    const entries = await load.apply(this, args);
    for (const entry of entries.values())
      Object.assign(entry, { stamp: Reflect.get(this, 'parts').feed.stamp });
    return entries;
  });

  const checking = fc.assert(keepsItsPromises(new Tally()), { ...parameters, endOnFailure: true });

  await expect(checking).rejects.toMatchObject({ cause: { message: expect.stringContaining('is late') } });
});
