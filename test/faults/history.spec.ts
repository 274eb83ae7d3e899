import { afterEach, expect, it } from '@jest/globals';
import { checkHistory } from './history/check-history.js';
import { FAULTS, REDIS_FAULTS } from './history/faults.js';
import { KINDS_OF_JOB } from './history/jobs.js';
import { setStage, type Stage } from './history/stage.js';
import { KINDS_OF_WRITE } from './history/writers.js';
import { WITHOUT_EXACT_POLL, WITHOUT_STAMP_CHECK } from './preload.js';

const seed = Number(process.env.SEED ?? 7);

const METHOD_SOURCES = ['from methodHit', 'from methodMiss', 'from exactMiss'];
/** Under these writers few rows outlast the poll that an exact read waits for. */
const EXACT_HITS = ['from exactHit'];

let stage: Stage;
afterEach(() => stage.strike());

const fewerThan = (least: number, names: string[], counts: Record<string, number>) =>
  names.filter((name) => (counts[name] ?? 0) < least);

it('gives no wrong answer on three instances, from cached methods or from exact queries, through every fault', async () => {
  stage = await setStage();

  const { examples, logs, reads, answers, writes, jobs, faults } = await checkHistory(stage, {
    seed,
    reads: 50_000,
    isCovered: (counts) =>
      fewerThan(100, METHOD_SOURCES, counts).length + fewerThan(10, EXACT_HITS, counts).length === 0,
  });

  expect({ examples, logs }).toEqual({ examples: [], logs: [] });
  expect(reads).toBeGreaterThanOrEqual(50_000);
  expect(fewerThan(1, Object.keys({ ...FAULTS, ...REDIS_FAULTS }), faults)).toEqual([]);
  expect(fewerThan(5, KINDS_OF_WRITE, writes)).toEqual([]);
  expect(fewerThan(3, KINDS_OF_JOB, jobs)).toEqual([]);
  expect(fewerThan(100, ['detail', 'offer', 'batch', 'list', 'absent'], answers)).toEqual([]);
  expect(fewerThan(100, METHOD_SOURCES, answers)).toEqual([]);
  expect(fewerThan(10, EXACT_HITS, answers)).toEqual([]);
  expect(stage.methods.logs).not.toMatch(/uncached|keeps no result|the cache failed/);
  const outcomes = ['from memory', 'from redis', 'from database', 'from stale', '503'];
  expect(fewerThan(5, outcomes, answers)).toEqual([]);
}, 300_000);

it.each([
  ['once the stamp check is taken out', WITHOUT_STAMP_CHECK, undefined],
  // The last two instances have `queries: true`.
  ['to exact queries once they wait for no poll', WITHOUT_EXACT_POLL, [5, 6]],
])(
  'is caught giving late answers %s',
  async (_, broken, instances) => {
    stage = await setStage(broken);

    const { violations } = await checkHistory(stage, {
      seed,
      reads: 1_000_000,
      lanes: [{ none: async () => {} }],
      instances,
      endsAt: ['late', 'false 404', 'wrong list'],
    });

    expect(Object.keys(violations)).toContainEqual(expect.stringMatching(/late|false 404|wrong list/));
  },
  120_000,
);
