import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const TICKS_A_SECOND = 100;

/** The CPU time of a process and its children, those that have ended too. It needs Linux, and is NaN elsewhere. */
export function familyCpuSeconds(pid: number): number {
  if (process.platform !== 'linux') return NaN;
  const children = execFileSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' })
    .trim()
    .split('\n');
  const ticks = [pid, ...children].flatMap((member) => read(`/proc/${member}/stat`).split(' ').slice(13, 17));
  return ticks.reduce((sum, count) => sum + Number(count), 0) / TICKS_A_SECOND;
}

/** One process's time on a CPU, by Linux's own count. */
export const cpuMicroseconds = (pid: number) => Number(read(`/proc/${pid}/schedstat`).split(' ')[0]) / 1_000;

/** A child may end between two reads. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
