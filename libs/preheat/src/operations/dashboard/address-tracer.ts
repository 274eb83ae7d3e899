import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { duplexPair } from 'node:stream';
import { finished } from 'node:stream/promises';
import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { EntryReads } from '../../cache/basis.js';
import { CacheRegistry } from '../../nest/cache-registry.js';
import { QUERIES } from '../../queries/replay.js';
import { InstanceIdentity } from '../../stores/instance.js';
import { MalformedRequestError } from './refusal.js';

const TIME_LIMIT = 10_000;
const MOST_READS = 500;
/** These describe the operator's own request, and not who the operator is. */
const NOT_PASSED_ON = /^(accept|content-|if-|transfer-encoding$|connection$|expect$|:)/;

/** What one request read. Never its body, which may be somebody's private data. */
export interface Trace {
  instance: string;
  address: string;
  /** Left out if the answer had not begun within the time limit. */
  status?: number;
  /** Each key once, in the order read, with what first answered for it. A method's key is left out: it is its arguments. */
  reads: { cache: string; key?: string; source: string }[];
}

type Operator = Pick<IncomingMessage, 'headers' | 'socket'>;

/** Finds the keys behind an address by asking the application for it, in this process and as the operator. */
@Injectable()
export class AddressTracer {
  private readonly traces = new AsyncLocalStorage<Map<string, Trace['reads'][number]>>();
  private running = 0;

  constructor(
    private readonly host: HttpAdapterHost,
    private readonly entryReads: EntryReads,
    private readonly registry: CacheRegistry,
    private readonly instance: InstanceIdentity,
  ) {}

  async trace(typed: string, operator: Operator): Promise<Trace> {
    const address = pathOf(typed);
    const reads = new Map<string, Trace['reads'][number]>();
    const application = this.host.httpAdapter.getHttpServer() as Server;
    const entrance = createServer((...exchange) =>
      this.traces.run(reads, () => application.emit('request', ...exchange)),
    );
    this.running++;
    this.entryReads.onRead = this.note;
    try {
      const status = await get(entrance, address, operator);
      return { instance: this.instance.name, address, status, reads: [...reads.values()] };
    } finally {
      if (--this.running === 0) this.stopListening();
    }
  }

  private readonly note = (cache: string, key: string, source: string): void => {
    const reads = this.traces.getStore();
    const name = `${cache}\n${key}`;
    if (!reads || reads.size >= MOST_READS || reads.has(name)) return;
    const isPrivate = cache !== QUERIES && this.registry.find(cache)?.definition.isMethod;
    reads.set(name, { cache, key: isPrivate ? undefined : key, source });
  };

  /** Both would slow every read. */
  private stopListening(): void {
    this.entryReads.onRead = undefined;
    this.traces.disable();
  }
}

/** Any host in it is dropped, since the request never leaves the process. */
function pathOf(typed: string): string {
  const url = URL.parse(typed.trim(), 'http://localhost');
  if (!url?.protocol.startsWith('http'))
    throw new MalformedRequestError(`"${typed}" is not an address. Type one that begins with / or http.`);
  return url.pathname + url.search;
}

/** Over a pair of streams, with no socket. Gives the status. */
async function get(server: Server, path: string, operator: Operator): Promise<number | undefined> {
  const [near, far] = duplexPair();
  server.emit('connection', Object.assign(far, { remoteAddress: operator.socket.remoteAddress }));
  const headers = Object.fromEntries(
    Object.entries(operator.headers).filter(([name]) => !NOT_PASSED_ON.test(name)),
  );
  const signal = AbortSignal.timeout(TIME_LIMIT);
  const asking = request({ path, headers, signal, createConnection: () => near as Socket }).end();
  asking.on('error', () => {});
  let response: IncomingMessage | undefined;
  try {
    [response] = (await once(asking, 'response')) as [IncomingMessage];
    await finished(response.resume());
  } catch {
    // An answer that is cut off or never ends has still read what it read.
  }
  near.destroy();
  far.destroy();
  return response?.statusCode;
}
