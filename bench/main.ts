import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { CONTENDERS } from './harness/contenders.js';
import { canPin, leaveServiceCore } from './harness/cores.js';
import { readTrace } from './harness/keys.js';
import { Lab, type LabOptions, type Scenario } from './harness/lab.js';
import { judge, markdownTable } from './harness/report.js';
import { RESULTS_FOLDER, saveResults } from './harness/results-file.js';
import { secondsOf } from './harness/sampling.js';
import { SCENARIOS } from './scenarios/index.js';

interface Flags extends Pick<LabOptions, 'only' | 'rounds' | 'seconds' | 'largest'> {
  trace?: string[];
  profile?: boolean;
}

const MACHINE = [
  `${availableParallelism()} cores (${cpus()[0]?.model}, ${machine()})`,
  `${Math.round(totalmem() / 2 ** 30)} GB`,
  type(),
  `Node ${process.versions.node}`,
  canPin ? 'service pinned to one core' : 'not pinned',
].join(', ');

const wholeNumberFrom = (least: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
};

const listing = Object.entries(SCENARIOS).map(([name, { about }]) => `  ${name.padEnd(16)} ${about}`);

await program
  .name('npm run bench --')
  .addArgument(new Argument('[scenarios...]', 'default: all').choices(Object.keys(SCENARIOS)))
  .addOption(new Option('--only <contenders...>', 'run only these').choices(CONTENDERS))
  .option('--rounds <count>', 'timed rounds for each contender', wholeNumberFrom(1), 3)
  .option('--seconds <count>', 'the length of a round', wholeNumberFrom(1), 2)
  .option('--largest <products>', 'shrink larger catalogs to this size', wholeNumberFrom(10_000), 1_000_000)
  .option('--trace <files...>', 'access traces: one key a line, gzipped or not')
  .option('--profile', 'write a CPU profile of each of our processes')
  .addHelpText('after', `\nScenarios:\n${listing.join('\n')}`)
  .action(runAll)
  .parseAsync();

async function runAll(names: string[], { trace = [], profile, ...flags }: Flags): Promise<void> {
  const lab = new Lab({ ...flags, traces: trace.map(readTrace) });
  leaveServiceCore();
  console.log(`${MACHINE}. The median of ${flags.rounds} rounds of ${flags.seconds} s.`);

  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    if (names.length > 0 ? !names.includes(name) : scenario.onlyByName) continue;
    if (profile) lab.options.profileFolder = join(RESULTS_FOLDER, 'profiles', name);
    const seconds = await secondsOf(() => runOne(lab, name, scenario));
    console.error(`\n  ${name} took ${Math.round(seconds)} s.`);
    if (profile) console.error(`  Its profiles are in ${lab.options.profileFolder}.`);
  }
  await lab.close();
}

/** A missed target is a result. A wrong answer is a failure, though the other scenarios still run. */
async function runOne(lab: Lab, name: string, scenario: Scenario): Promise<void> {
  const { about } = scenario;
  console.log(`\n## ${name}\n\n${about}.\n`);
  try {
    const rows = (await scenario.run(lab)).map((row) => ({ ...row, verdicts: judge(row) }));
    if (rows.length === 0) return console.log('Not run: it needs `--trace`, or other contenders.');
    console.log(markdownTable(rows));
    saveResults({ machine: MACHINE, scenarios: { [name]: { about, at: new Date().toISOString(), rows } } });
  } catch (error) {
    console.log('**Failed.**');
    console.error(error);
    process.exitCode = 1;
  } finally {
    await lab.clear();
  }
}
