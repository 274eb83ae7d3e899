import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../test/support/index.js';
import type { Results } from './report.js';

export const RESULTS_FOLDER = join(PROJECT_ROOT, 'bench/results');
const FILE = join(RESULTS_FOLDER, 'latest.json');

export function readResults(): Results | undefined {
  return existsSync(FILE) ? (JSON.parse(readFileSync(FILE, 'utf8')) as Results) : undefined;
}

/** Scenarios that were not run this time keep their last results. */
export function saveResults({ machine, scenarios }: Results): void {
  const merged: Results = { machine, scenarios: { ...readResults()?.scenarios, ...scenarios } };
  mkdirSync(RESULTS_FOLDER, { recursive: true });
  writeFileSync(FILE, JSON.stringify(merged, undefined, 2));
}
