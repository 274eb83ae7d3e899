import { execFileSync, spawn } from 'node:child_process';
import { locateProgram } from '../../scripts/programs.js';

const taskset = locateProgram('taskset');
const chrt = locateProgram('chrt');
const cores = allowedCores();
const [serviceCore, ...otherCores] = cores;

export const canPin = otherCores.length > 0;

/** Whatever this process starts from now on (wrk, Postgres, Redis) stays off the service's core too. */
export function leaveServiceCore(): void {
  moveTo(otherCores.join());
}

/**
 * A virtual core that goes idle is handed back to its host, which can take milliseconds to wake it. That would be
 * measured in every round trip. So until this process ends, each core has a loop that runs only when nothing else can.
 */
export function keepCoresAwake(): void {
  if (!taskset || !chrt) return;
  const loop = `while kill -0 ${process.pid}; do i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; done`;
  for (const core of cores)
    spawn(taskset, ['-c', String(core), chrt, '--idle', '0', 'sh', '-c', loop], { stdio: 'ignore' }).unref();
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
