import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { Worker } from 'node:worker_threads';
import type { PoolConfig } from 'pg';
import type { Parcel } from './pglite.thread.js';

/** PGlite, on a thread of its own so that a long query stalls neither hits nor probes. */
export class EmbeddedPostgres {
  /** One connection, since PGlite has one session, and through no socket that another program could reach. */
  readonly pool: PoolConfig = {
    max: 1,
    idleTimeoutMillis: 0,
    connectionTimeoutMillis: 0,
    keepAlive: false,
    ssl: false,
    user: 'postgres',
    database: 'postgres',
    stream: () => new ThreadSocket(this.thread, ++this.connections),
  };
  private connections = 0;

  private constructor(private readonly thread: Worker) {}

  static async start(path: string): Promise<EmbeddedPostgres> {
    const thread = new Worker(new URL('pglite.thread.js', import.meta.url), { workerData: path });
    await once(thread, 'message').catch((cause: unknown) => {
      throw new Error(`The embedded database in ${path} does not start. Move it away to begin anew.`, {
        cause,
      });
    });
    return new EmbeddedPostgres(thread);
  }

  async stop(): Promise<void> {
    this.thread.postMessage('close');
    await once(this.thread, 'exit');
  }
}

/** As much of a socket as `pg` uses. Each of its writes is one whole message. */
class ThreadSocket extends Duplex {
  constructor(
    private readonly thread: Worker,
    private readonly connection: number,
  ) {
    super();
    const receive = ({ connection: addressee, messages }: Parcel) => {
      if (addressee === connection) this.push(Buffer.concat(messages));
    };
    thread.on('message', receive);
    this.once('finish', () => this.destroy()).once('close', () => thread.off('message', receive));
  }

  connect(): void {
    setImmediate(() => this.emit('connect'));
  }

  setNoDelay(): void {}

  ref(): void {}

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const messages = writes.map(({ chunk }) => chunk);
    this.thread.postMessage({ connection: this.connection, messages } satisfies Parcel);
    done();
  }
}
