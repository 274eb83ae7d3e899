import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { Judge, type Question, type Reply } from './judge.js';
import { Ledger } from './ledger.js';

const DETAIL: Question = { kind: 'detail', id: '2' };
const OFFER: Question = { kind: 'offer', id: '2' };
const BATCH: Question = { kind: 'batch', ids: ['2', '4'] };
const LIST: Question = { kind: 'list', categoryId: '2' };

const product = (stock: number) => ({ id: '2', stock, variants: [] });
const ok = (body: object, source = 'memory') => ({ status: 200, source, body }) as Reply;
const refusal = (status: number) => ({ status, source: 'database', retryAfter: '1', body: {} }) as Reply;

let now: number;
let ledger: Ledger;
let judge: Judge;

const write = (serial: number, categoryId: string, send = async () => {}) =>
  ledger.commit(new Map([['product 2', { serial, categoryId }]]), send);

function violationsOf(question: Question, startedAt: number, reply: Reply): string[] {
  judge.violations.clear();
  judge.answer({ question, startedAt, instance: 0 }, reply);
  return [...judge.violations.keys()];
}

// Product 2 is in category 1 from time 0, and write 2 moves it to category 2 at time 1,000.
beforeEach(async () => {
  jest.spyOn(performance, 'now').mockImplementation(() => now);
  judge = new Judge((ledger = new Ledger()));
  now = 0;
  await write(1, '1');
  now = 1_000;
  await write(2, '2');
});
afterEach(() => void jest.restoreAllMocks());

it.each<[string, Question, number, Reply, string[]]>([
  ['an old row at the bound', DETAIL, 1_100, ok(product(1)), []],
  ['an old row past the bound', DETAIL, 1_100.1, ok(product(1)), ['late']],
  ['an old offer just after the commit', OFFER, 1_000.1, ok(product(1)), ['late']],
  ['an old row from an exact query', DETAIL, 1_000.1, ok(product(1), 'exactHit'), ['late']],
  ['a row that was never committed', DETAIL, 1_050, ok(product(3)), ['uncommitted']],
  ['a 404 for a row that exists', DETAIL, 2_000, refusal(404), ['false 404']],
  ['a right batch', BATCH, 2_000, ok({ items: [product(2)], missing: ['4'] }), []],
  ['a batch that misses a row', BATCH, 2_000, ok({ items: [], missing: ['2', '4'] }), ['false 404']],
  ['a batch that passes an id over', BATCH, 2_000, ok({ items: [], missing: ['4'] }), ['bad answer']],
  ['a list without a newcomer at the bound', LIST, 1_100, ok({ items: [], total: 0 }), []],
  ['a list without a newcomer past it', LIST, 1_101, ok({ items: [], total: 0 }), ['wrong list']],
  ['a wrong total', LIST, 2_000, ok({ items: [product(2)], total: 2 }), ['wrong list']],
  ['a stale mark with Postgres healthy', DETAIL, 2_000, ok(product(2), 'stale'), ['needless stale mark']],
  ['a 503 with Postgres healthy', DETAIL, 2_000, refusal(503), ['needless 503']],
  ['a 500', DETAIL, 2_000, refusal(500), ['bad answer']],
])('judges %s', (_, question, startedAt, reply, violations) => {
  expect(violationsOf(question, startedAt, reply)).toEqual(violations);
});

it('excuses a stale mark or a 503, and nothing else, to a read that overlaps an outage', async () => {
  await judge.excusing('postgres', async () => void (now = 3_000));

  expect(violationsOf(DETAIL, 3_000, ok(product(1), 'stale'))).toEqual([]);
  expect(violationsOf(DETAIL, 3_000, refusal(503))).toEqual([]);
  expect(violationsOf(DETAIL, 3_001, refusal(503))).toEqual(['needless 503']);
  expect(violationsOf(DETAIL, 3_000, ok(product(1)))).toEqual(['late']);
  expect(violationsOf(DETAIL, 3_000, ok(product(3), 'stale'))).toEqual(['uncommitted']);
  expect(violationsOf(OFFER, 3_000, ok(product(2), 'stale'))).toEqual(['needless stale mark']);
});

it('takes Postgres to be lost while it keeps the checker itself waiting, and briefly after', () => {
  judge.witness();
  now = 1_125;
  expect(violationsOf(DETAIL, 1_100, refusal(503))).toEqual(['needless 503']);

  now = 2_000;
  expect(violationsOf(DETAIL, 1_400, refusal(503))).toEqual([]);
  judge.witness();
  expect(violationsOf(DETAIL, 2_500, refusal(503))).toEqual([]);
  expect(violationsOf(DETAIL, 2_501, refusal(503))).toEqual(['needless 503']);
});

it.each(['postgres', 0] as const)(
  'allows a stale mark, and no 503, briefly after %s was slow enough for it',
  (who) => {
    const stale = ok(product(2), 'stale');
    now = 2_000;
    judge.witnessWait(who, 49);
    judge.witnessWait(1, 500);
    expect(violationsOf(DETAIL, 2_000, stale)).toEqual(['needless stale mark']);

    judge.witnessWait(who, 50);
    expect(violationsOf(DETAIL, 2_500, stale)).toEqual([]);
    expect(violationsOf(DETAIL, 2_500, refusal(503))).toEqual(['needless 503']);
    expect(violationsOf(DETAIL, 2_501, stale)).toEqual(['needless stale mark']);
  },
);

it('excuses a missing answer only from an instance that was killed', async () => {
  await judge.excusing(1, async () => void (now = 3_000));

  for (const instance of [0, 1]) judge.noAnswer({ question: DETAIL, startedAt: 2_000, instance }, 'reset');

  expect(judge.examples).toEqual([expect.stringMatching(/no answer.*instance 0/)]);
});

it('allows either outcome of a commit that was never acknowledged', async () => {
  await expect(write(3, '2', () => Promise.reject(new Error('lost')))).rejects.toThrow();

  expect([1, 2, 3].map((serial) => violationsOf(DETAIL, 9_000, ok(product(serial))))).toEqual([
    ['late'],
    [],
    [],
  ]);
});
