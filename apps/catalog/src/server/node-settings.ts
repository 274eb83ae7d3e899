/**
 * What only a new process can be given. Node 20 has no `execve`, so `npm start` repeats them.
 * - The young generation would take up to 192 MB.
 * - V8 would have four threads of its own, which on a busy machine crowd out the one that answers.
 *   With only one, garbage would pile up while that one compiles.
 * - malloc would keep freed memory in an arena for each thread.
 */
export const NODE_FLAGS = { youngGeneration: '--max-semi-space-size=8', threads: '--v8-pool-size=2' };
export const NODE_ENVIRONMENT = { MALLOC_ARENA_MAX: '1' };

/** Begins the process anew, under the same id, with those that it lacks. Call it before anything else has started. */
export function restartWithNodeSettings(): void {
  const { execve, execPath, execArgv, argv, env } = process as NodeJS.Process & {
    execve?: (file: string, parameters: string[], env: NodeJS.ProcessEnv) => never;
  };
  const given = [...execArgv, env.NODE_OPTIONS].join(' ');
  const flags = Object.values(NODE_FLAGS).filter((flag) => !given.includes(flag.replace(/=.*/, '')));
  const hasAll = flags.length === 0 && Object.keys(NODE_ENVIRONMENT).every((name) => name in env);
  // A channel to a parent process would not survive.
  if (hasAll || process.channel || process.platform === 'win32') return;
  execve?.(execPath, [execPath, ...flags, ...execArgv, ...argv.slice(1)], { ...NODE_ENVIRONMENT, ...env });
}
