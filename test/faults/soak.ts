// `npm run soak -- [--reads 10000000] [--seed N]`: the history checker for as long as it takes, and flat memory.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { checkHistory } from './history/check-history.js';
import { setStage } from './history/stage.js';
import { COLLECTING_GARBAGE } from './preload.js';

/** Of resident memory, from the second quarter of the run to the last. The first is for filling up. */
const ALLOWED_GROWTH = 1.15;
/** In a shorter run the heap is still finding its size. */
const READS_TO_JUDGE_MEMORY = 2_000_000;
const REPORT_EVERY = 500_000;

const { values } = parseArgs({ options: { reads: { type: 'string' }, seed: { type: 'string' } } });
const count = z.coerce.number().int().nonnegative();
const { reads, seed } = z
  .object({ reads: count.default(10_000_000), seed: count.default(randomInt(1_000_000)) })
  .parse(values);
console.log(`Checking ${reads.toLocaleString('en')} reads with seed ${seed}.`);

const stage = await setStage(COLLECTING_GARBAGE);
/** The service's first instance, and the application with cached methods and exact queries. */
const watched = [stage.instances[0]!, stage.methods].map(({ pid }) => ({ pid, megabytes: [] as number[] }));
let reported = 0;

const report = await checkHistory(stage, {
  seed,
  reads,
  favorsBatches: true,
  onProgress(judge) {
    for (const { pid, megabytes } of watched)
      megabytes.push(Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1_024);
    if (judge.reads < reported + REPORT_EVERY) return;
    reported = judge.reads;
    const sizes = watched.map(({ megabytes }) => megabytes.at(-1)?.toFixed()).join(' and ');
    const exact = judge.counts.get('exact reads') ?? 0;
    console.log(`${reported.toLocaleString('en')} reads, ${exact.toLocaleString('en')} exact, ${sizes} MB`);
  },
}).finally(() => stage.strike());

function medianOfQuarter(megabytes: number[], quarter: number): number {
  const samples = megabytes.slice((megabytes.length * (quarter - 1)) / 4, (megabytes.length * quarter) / 4);
  return Math.round(samples.sort((a, b) => a - b)[samples.length >> 1] ?? NaN);
}

const byQuarter = watched.map(({ megabytes }) => [1, 2, 3, 4].map((at) => medianOfQuarter(megabytes, at)));
const isFlat = byQuarter.every(([, second, , last]) => last! <= second! * ALLOWED_GROWTH);
const isRight = report.examples.length === 0;
console.log({ ...report, megabytesByQuarter: byQuarter });
console.log(isRight ? 'No answer was wrong.' : 'Answers were wrong.');
const isLongEnough = report.reads >= READS_TO_JUDGE_MEMORY;
console.log(
  isLongEnough ? `Memory ${isFlat ? 'was flat' : 'grew'}.` : 'The run was too short to judge memory.',
);
process.exitCode = isRight && (isFlat || !isLongEnough) ? 0 : 1;
