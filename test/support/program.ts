import { type ChildProcess, spawn, type SpawnOptions, spawnSync } from 'node:child_process';
import type { Socket } from 'node:net';
import { eventually } from './eventually.js';
import { whenThisProcessEnds } from './folders.js';

const KEPT_OUTPUT = 1_000_000;

/** Politely first, so that Postgres gives its shared memory back. */
const END_FAMILY = 'all="$1 $(pgrep -P $1)"; kill -CONT $all; kill -INT $1; sleep 1; kill -KILL $all';

/** A child process that can be frozen, killed and started again, and that never outlives its parent. */
export class Program {
  /** What it has written to stdout and stderr. */
  logs = '';
  private child!: ChildProcess;
  private closed!: Promise<number | null>;
  private running = false;

  constructor(
    private readonly path: string,
    private readonly args: readonly string[],
    private readonly options: SpawnOptions = {},
  ) {
    this.launch();
  }

  get pid(): number {
    return this.child.pid ?? NaN;
  }

  /** Its exit code once it has ended, or null if a signal ended it. */
  exited(): Promise<number | null> {
    this.holdEventLoop('ref');
    return this.closed;
  }

  /** Freezes it and its children. Their sockets stay open and nothing answers. */
  pause(): void {
    this.signalFamily('SIGSTOP');
  }

  resume(): void {
    this.signalFamily('SIGCONT');
  }

  /** A crash: nothing is saved and no connection is closed in good order. */
  async kill(): Promise<void> {
    this.signalFamily('SIGKILL');
    await this.exited();
  }

  /** Asks it to end, and returns its exit code. Harmless when it has ended already. */
  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.resume();
    this.child.kill(signal);
    return this.exited();
  }

  /** Stops it if it runs, and starts it again on the same port and files. */
  async restart(): Promise<void> {
    await this.stop();
    this.launch();
    await this.ready();
  }

  /** Waits until it serves. If it ends first, fails at once with its output. */
  async ready(): Promise<this> {
    try {
      await eventually(async () => !this.running || (await this.answers()), { timeoutMs: 50_000 });
      if (!this.running) throw new Error('It has ended.');
      return this;
    } catch (cause) {
      throw new Error(`${this.path} did not get ready. Its output:\n${this.logs}`, { cause });
    }
  }

  protected answers(): Promise<boolean> {
    return Promise.resolve(true);
  }

  private launch(): void {
    // Detached, so that Ctrl-C reaches only the parent, which then stops its servers in the right order.
    this.child = spawn(this.path, this.args, { ...this.options, detached: true, stdio: 'pipe' });
    this.running = true;
    const callOff = whenThisProcessEnds(END_FAMILY, String(this.pid));
    const record = (text: string) => (this.logs = this.logs.slice(-KEPT_OUTPUT) + text);

    this.child.stdout?.setEncoding('utf8').on('data', record);
    this.child.stderr?.setEncoding('utf8').on('data', record);
    this.child.on('error', (error) => record(error.message)).once('exit', callOff);
    this.closed = new Promise((resolve) => {
      this.child.once('close', (code) => {
        this.running = false;
        resolve(code);
      });
    });
    this.holdEventLoop('unref');
  }

  private holdEventLoop(method: 'ref' | 'unref'): void {
    this.child[method]();
    for (const pipe of this.child.stdio) (pipe as Socket | null)?.[method]();
  }

  /** Postgres's children leave the process group, so they are listed, while their parent cannot add more. */
  private signalFamily(signal: NodeJS.Signals): void {
    if (!this.child.kill('SIGSTOP')) return;
    spawnSync('sh', ['-c', `kill -s ${signal.replace('SIG', '')} $(pgrep -P ${this.pid})`]);
    this.child.kill(signal);
  }
}
