import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ADMIN_TOKEN, Program, PROJECT_ROOT } from '../../test/support/index.js';
import { chunks, inParallel } from './collections.js';
import { onServiceCore } from './cores.js';

export interface Reply {
  /** 0 when no answer came in time. */
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  milliseconds: number;
}

export interface Asking {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  timeoutMs?: number;
}

interface WarmupJob {
  id: string;
  state: string;
  warmed: number;
}

export const cacheStatusOf = (reply: Reply) => String(reply.headers['cache-status']);

/** A contender's process, on the service's core. */
export class Instance extends Program {
  readonly url: string;
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 512, timeout: 4_000 });

  constructor(port: number, program: string, args: readonly string[], env: Record<string, string> = {}) {
    super(...onServiceCore(program, args), { cwd: PROJECT_ROOT, env: { PATH: process.env.PATH, ...env } });
    this.url = `http://127.0.0.1:${port}`;
  }

  /** Never rejects. On node:http, since `fetch` takes several times the CPU. */
  async ask(path: string, { body, timeoutMs = 30_000, ...options }: Asking = {}): Promise<Reply> {
    const start = performance.now();
    const outgoing = request(this.url + path, { ...options, agent: this.agent }).end(body);
    const timer = setTimeout(() => outgoing.on('error', () => {}).destroy(), timeoutMs);
    try {
      const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
      const bytes = Buffer.concat((await response.toArray()) as Buffer[]);
      const { statusCode: status = 0, headers } = response;
      return { status, headers, body: bytes, milliseconds: performance.now() - start };
    } catch {
      return { status: 0, headers: {}, body: Buffer.alloc(0), milliseconds: performance.now() - start };
    } finally {
      clearTimeout(timer);
    }
  }

  /** Like `ask`, but any other status than the expected one, or than a success, ends the scenario. */
  async expect(path: string, asking: Asking = {}, status?: number): Promise<Reply> {
    const reply = await this.ask(path, asking);
    if (status ? reply.status === status : reply.status >= 200 && reply.status < 300) return reply;
    const answer = `${reply.status || 'nothing'} ${reply.body.toString().slice(0, 300)}`;
    throw new Error(`${path.slice(0, 80)} answered ${answer}\n${this.logs.slice(-2_000)}`);
  }

  /** JSON in and out, with the admin token. */
  async call<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
    const headers: Record<string, string> = { authorization: `Bearer ${ADMIN_TOKEN}` };
    if (body !== undefined) headers['content-type'] = 'application/json';
    const reply = await this.expect(path, {
      method,
      headers,
      body: JSON.stringify(body),
      timeoutMs: 600_000,
    });
    return JSON.parse(reply.body.toString() || 'null') as Answer;
  }

  /** Caches products the way that traffic would, 200 to a request. */
  async fill(ids: readonly string[]): Promise<void> {
    await inParallel(chunks(ids, 200), 4, async (batch) => {
      await this.expect(`/products?ids=${batch.join()}`);
    });
  }

  /** Runs a big-sale warm-up to its end. */
  async warm(productIds: readonly string[], ratePerSecond?: number): Promise<void> {
    const start = performance.now();
    let job = await this.call<WarmupJob>('POST', '/admin/warmups', { productIds, ratePerSecond });
    while (job.state === 'scheduled' || job.state === 'running') {
      // Seldom until the end is near, since each look takes from the time that is measured.
      const left = (performance.now() - start) * (productIds.length / (job.warmed + 1) - 1);
      await sleep(Math.min(Math.max(left / 4, 20), 300));
      job = await this.call<WarmupJob>('GET', `/admin/warmups/${job.id}`);
    }
    if (job.warmed !== productIds.length) throw new Error(`The warm-up fell short: ${JSON.stringify(job)}`);
  }

  async residentMb(): Promise<number> {
    const { stdout } = await promisify(execFile)('ps', ['-o', 'rss=', '-p', String(this.pid)]);
    return Number(stdout) / 1_024;
  }

  protected override async answers(): Promise<boolean> {
    // A probe every few milliseconds would take a tenth of the time of the warm-up that it waits for.
    if (this.logs.includes('"Listening"') && !this.logs.includes('"Ready"')) return false;
    return (await this.ask('/health/ready')).status === 200;
  }
}
