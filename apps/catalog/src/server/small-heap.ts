import { setFlagsFromString } from 'node:v8';

const YOUNG_LIMIT = '--max-semi-space-size';

/**
 * V8 sizes its heap by the machine's memory, and would let garbage pile up to several times the cache's cap.
 * Call this before anything else has started: it may begin the process anew, under the same process id.
 */
export function keepHeapSmall(): void {
  const { execve, execPath, execArgv, argv, env } = process as NodeJS.Process & {
    execve?: (file: string, parameters: string[], env: NodeJS.ProcessEnv) => never;
  };
  // From Node 23 on, the young generation may take 192 MB in place of 48, and only the command line can limit it.
  const isYoungLarge = Number.parseInt(process.versions.node) >= 23;
  const isLimited = [...execArgv, env.NODE_OPTIONS ?? ''].some((flags) => flags.includes(YOUNG_LIMIT));
  // A channel to a parent process would not survive.
  if (isYoungLarge && !isLimited && !process.channel && process.platform !== 'win32')
    execve?.(execPath, [execPath, `${YOUNG_LIMIT}=16`, ...execArgv, ...argv.slice(1)], env);
  // Less would save a little more memory, but at 20 the collections take over a third off the rate of Redis hits.
  setFlagsFromString('--heap-growing-percent=50');
}
