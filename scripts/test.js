// Runs the tests whose paths match the arguments, or all of them.
import { run } from './run.js';

const HISTORY = 'test/faults/history.spec.ts';
const jest = (/** @type {string[]} */ args) => run('npm', ['run', '-s', 'jest', '--', ...args]);

const given = process.argv.slice(2);
if (given.length > 0) {
  jest(given);
} else {
  // The history checker judges answers by the clock and keeps two cores busy, so it has the machine to itself.
  jest([HISTORY]);
  jest(['--testPathIgnorePatterns', '/node_modules/', HISTORY]);
}
