import { execFileSync } from 'node:child_process';
import { locateProgram } from '../../scripts/programs.js';

const taskset = locateProgram('taskset');
const [serviceCore, ...otherCores] = allowedCores();

export const canPin = otherCores.length > 0;

/** Whatever this process starts from now on (wrk, Postgres, Redis) stays off the service's core too. */
export function leaveServiceCore(): void {
  moveTo(otherCores.join());
}

/** For work that forks the measured process itself. */
export function whileOnServiceCore<T>(work: () => Promise<T>): Promise<T> {
  moveTo(String(serviceCore));
  return work().finally(leaveServiceCore);
}

export function onServiceCore(program: string, args: readonly string[]): [string, readonly string[]] {
  return taskset && canPin ? [taskset, ['-c', String(serviceCore), program, ...args]] : [program, args];
}

function moveTo(list: string): void {
  if (taskset && canPin) execFileSync(taskset, ['-acp', list, String(process.pid)]);
}

function allowedCores(): number[] {
  if (!taskset) return [];
  const report = execFileSync(taskset, ['-p', String(process.pid)], { encoding: 'utf8' });
  const bits = BigInt(`0x${report.trim().split(' ').at(-1)}`).toString(2);
  return bits
    .split('')
    .reverse()
    .flatMap((bit, core) => (bit === '1' ? core : []));
}
