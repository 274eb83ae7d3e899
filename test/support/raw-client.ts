import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import type { Server } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';

export interface RawAnswer {
  status: number;
  headers: Record<string, string>;
  body: string;
}

const parsed = new WeakMap<Server, number>();
subscribe('http.server.request.start', (message) => {
  const { server } = message as { server: Server };
  parsed.set(server, (parsed.get(server) ?? 0) + 1);
});

/** How many requests `node:http` has parsed. The lane's are not among them. */
export const parsedBy = (server: Server) => parsed.get(server) ?? 0;

export const requestFor = (target: string, headers: Record<string, string> = {}, method = 'GET') =>
  [
    `${method} ${target} HTTP/1.1`,
    ...Object.entries({ Host: 'shop.test', ...headers }).map(([name, value]) => `${name}: ${value}`),
    '\r\n',
  ].join('\r\n');

/** One connection that sends bytes as they are given. No body may contain a status line. */
export class RawClient {
  private received = '';
  private wake = () => {};

  private constructor(readonly socket: Socket) {
    socket.on('error', () => {});
    socket.on('close', () => this.wake());
    socket.on('data', (bytes) => {
      this.received += bytes.toString('latin1');
      this.wake();
    });
  }

  static async to(server: Server | number): Promise<RawClient> {
    const port = typeof server === 'number' ? server : (server.address() as AddressInfo).port;
    const socket = connect({ host: '127.0.0.1', port, noDelay: true });
    await once(socket, 'connect');
    return new RawClient(socket);
  }

  /** Those received since the last `ask`. The last may be incomplete. */
  get answers(): RawAnswer[] {
    return answersIn(this.received);
  }

  send(text: string): void {
    this.socket.write(text, 'latin1');
  }

  /** Also ends when the connection does. */
  async until(isDone: () => boolean): Promise<void> {
    while (!isDone() && !this.socket.closed) await new Promise<void>((resolve) => (this.wake = resolve));
  }

  async ask(target: string, headers: Record<string, string> = {}, method = 'GET'): Promise<RawAnswer> {
    this.send(requestFor(target, headers, method));
    await this.until(() => {
      const [answer] = this.answers;
      if (!answer || method === 'HEAD' || answer.status === 304) return answer !== undefined;
      const length = answer.headers['content-length'];
      return length ? answer.body.length >= Number(length) : answer.body.endsWith('0\r\n\r\n');
    });
    const [answer] = this.answers;
    if (!answer) throw new Error(`The connection ended with no answer to ${target}.`);
    this.received = '';
    return answer;
  }
}

export const answersIn = (stream: string) =>
  stream
    .split(/(?=HTTP\/1\.1 \d{3} )/)
    .filter((text) => text.includes('\r\n\r\n'))
    .map(parse);

/** Leaves out the date, which no two answers need share. */
function parse(text: string): RawAnswer {
  const headEnd = text.indexOf('\r\n\r\n');
  const [statusLine = '', ...lines] = text.slice(0, headEnd).split('\r\n');
  const headers: Record<string, string> = {};
  for (const line of lines) {
    const [name, value] = [line.slice(0, line.indexOf(':')).toLowerCase(), line.slice(line.indexOf(':') + 2)];
    headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
  }
  if (headers.date) headers.date = 'given';
  return { status: Number(statusLine.split(' ')[1]), headers, body: text.slice(headEnd + 4) };
}
