import { setTimeout as sleep } from 'node:timers/promises';
import type { Program } from '../../support/index.js';
import { Dice } from './dice.js';
import { adopt, type Fault, FAULTS, REDIS_FAULTS } from './faults.js';
import { runJobs } from './jobs.js';
import { Judge, Tally, type Violation } from './judge.js';
import { Ledger } from './ledger.js';
import { Readers } from './readers.js';
import type { Stage } from './stage.js';
import { Writers } from './writers.js';

const WRITERS = 4;
const READERS_PER_INSTANCE = 3;
/** Between two faults, so that each is also followed by reads that nothing excuses. */
const calmReads = (total: number) => Math.max(total / 400, 2_000);

export interface Plan {
  readonly seed: number;
  /** The run goes on until it has checked this many, and has had every fault. */
  readonly reads: number;
  /** The faults of one lane come one at a time, in a seeded order. Lanes run side by side. */
  readonly lanes?: readonly Record<string, Fault>[];
  /** The run also goes on until this says that the answers were varied enough. */
  readonly isCovered?: (answers: Record<string, number>) => boolean;
  /** The violations that end the run. Default: all. */
  readonly endsAt?: readonly Violation[];
  /** Each reader's instance, by its number. Default: all are read. */
  readonly instances?: readonly number[];
  /** Half of the service's requests are then for 200 products, which checks more rows a second. */
  readonly favorsBatches?: boolean;
  readonly onProgress?: (judge: Judge) => void;
}

/** Writes, reads and breaks things all at once, and judges every answer. The first violation ends the run. */
export async function checkHistory(stage: Stage, plan: Plan) {
  const { seed, reads, lanes = [FAULTS, REDIS_FAULTS], isCovered = () => true, onProgress } = plan;
  const dice = new Dice(seed);
  const ledger = new Ledger();
  const latestFaults: string[] = [];
  const judge = new Judge(ledger, () => `seed ${seed}, ${latestFaults.join(' and ')}`);
  const writers = new Writers(ledger, () => stage.database.connect());
  const urls = [...stage.instances.map(({ url }) => url), ...stage.methods.urls];
  const readers = new Readers(urls, stage.instances.length, judge, plan.favorsBatches);
  const faults = new Tally();
  const ended = new AbortController();
  const isConvicted = () => [...judge.violations.keys()].some((kind) => plan.endsAt?.includes(kind) ?? true);
  const isOver = () => ended.signal.aborted || isConvicted();

  const calm = async () => {
    const until = judge.reads + calmReads(reads);
    while (judge.reads < until && !isOver()) await sleep(20);
    onProgress?.(judge);
  };
  const runLane = async (lane: Record<string, Fault>, at: number) => {
    const scene = { stage, ledger, judge, readers, writers, dice: dice.fork() };
    const isEnough = () =>
      judge.reads >= reads &&
      Object.keys(lane).every((name) => faults.has(name)) &&
      isCovered(Object.fromEntries(judge.counts));
    let round: [string, Fault][] = [];
    for (await calm(); !isEnough() && !isOver(); await calm()) {
      if (round.length === 0) round = scene.dice.shuffle(Object.entries(lane));
      const [name, fault] = round.pop()!;
      latestFaults[at] = `during "${name}"`;
      await fault(scene);
      latestFaults[at] = `after "${name}"`;
      faults.add(name);
    }
  };

  const witness = async () => {
    while (!ended.signal.aborted) {
      await Promise.allSettled([stage.database.query('SELECT'), sleep(50)]);
      judge.witness();
    }
  };

  /** When each probe that is still unanswered was sent. */
  const probes = new Map<number, number>();
  const witnessWaits = async () => {
    for (; !ended.signal.aborted; await sleep(10)) {
      judge.witnessWait('postgres', stage.feeds.longestWait);
      for (const [at, sentAt] of probes) judge.witnessWait(at, performance.now() - sentAt);
    }
  };

  const witnessInstance = async (url: string, at: number) => {
    while (!ended.signal.aborted) {
      probes.set(at, performance.now());
      const answer = fetch(`${url}/health/live`)
        .then((response) => response.arrayBuffer())
        .finally(() => probes.delete(at));
      const [{ status }] = await Promise.allSettled([answer, sleep(50)]);
      if (status === 'fulfilled') judge.witness(at);
      else judge.expectSilence(at);
    }
  };

  /** No fault kills these, so their end is a crash. */
  const watchForCrash = async (program: Program) => {
    await program.exited();
    if (!ended.signal.aborted)
      throw new Error(`A process crashed ${latestFaults.join(' and ')}:\n${program.logs.slice(-6_000)}`);
  };

  await adopt(ledger, stage.database, async () => {});
  // Starting all these programs starves the machine, and no witness has seen that.
  const startUp = judge.excusing('postgres', () => sleep(1_000));
  const read =
    plan.instances ??
    urls.flatMap((_, at) =>
      at < stage.instances.length ? Array<number>(READERS_PER_INSTANCE).fill(at) : at,
    );
  const jobs = read.includes(0) ? runJobs(stage, ended.signal) : undefined;
  const actors = [
    ...(jobs ? [jobs] : []),
    witness(),
    witnessWaits(),
    ...urls.map(witnessInstance),
    ...Array.from({ length: WRITERS }, () => writers.run(dice.fork(), ended.signal)),
    ...read.map((instance) => readers.run(instance, dice.fork(), ended.signal)),
  ];
  try {
    await Promise.race([
      startUp.then(() => Promise.all(lanes.map(runLane))),
      ...actors,
      ...[stage.instances[0]!, stage.methods].map(watchForCrash),
    ]);
  } finally {
    ended.abort();
  }
  await Promise.all(actors);

  return {
    reads: judge.reads,
    answers: Object.fromEntries(judge.counts),
    writes: Object.fromEntries(writers.counts),
    jobs: Object.fromEntries((await jobs) ?? []),
    faults: Object.fromEntries(faults),
    violations: Object.fromEntries(judge.violations),
    examples: judge.examples,
    /** Each instance's last complaints, if there is anything to explain. */
    logs:
      judge.examples.length === 0
        ? []
        : [...stage.instances, stage.methods].map(({ logs }) =>
            logs.match(/.*("level":"(warn|error)"|WARN|ERROR).*/g)?.slice(-12),
          ),
  };
}
