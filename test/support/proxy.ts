import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, withPort } from './ports.js';

/** A bad network between a client and a server on loopback. */
export class TcpProxy {
  /** The server's address, by way of the proxy. */
  readonly url: string;
  private targetPort: number;
  private delayMs = 0;
  private swallowing = false;
  private readonly sockets = new Set<Socket>();
  /** When each client that has had no answer since first spoke. */
  private readonly waitingSince = new Map<Socket, number>();
  private readonly server = createServer({ noDelay: true }, (client) => this.link(client)).unref();

  constructor(
    readonly port: number,
    targetUrl: string,
  ) {
    this.url = withPort(targetUrl, port);
    this.targetPort = Number(new URL(targetUrl).port);
  }

  /** How long the client that has waited longest for the server has done so, in milliseconds. */
  get longestWait(): number {
    const now = performance.now();
    return now - Math.min(now, ...this.waitingSince.values());
  }

  /** Accepts connections, also after `stop()`. */
  async start(): Promise<this> {
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
    return this;
  }

  /** Holds every packet this long, in each direction. */
  delay(milliseconds: number): void {
    this.delayMs = milliseconds;
  }

  /** Drops all bytes and closes nothing. A connection that has lost any stays silent for good. */
  blackHole(): void {
    this.swallowing = true;
  }

  /** Ends the delay and the black hole. */
  restore(): void {
    this.delayMs = 0;
    this.swallowing = false;
  }

  /** Closes the open connections. New ones are still taken. */
  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Sends new connections to another server, as a change of DNS does. */
  redirect(port: number): void {
    this.targetPort = port;
  }

  /** Moves the address to another server, as a failover does. */
  retarget(port: number): void {
    this.redirect(port);
    this.cut();
  }

  /** Closes the open connections and refuses new ones. */
  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private link(client: Socket): void {
    const server = connect({ port: this.targetPort, host: '127.0.0.1', noDelay: true });
    let silent = false;

    const relay = (from: Socket, to: Socket) => {
      let inOrder = Promise.resolve();
      const pass = (deliver: () => void) => {
        silent ||= this.swallowing;
        if (silent) return;
        const held = this.delayMs > 0 ? sleep(this.delayMs) : undefined;
        inOrder = inOrder.then(() => held).then(deliver);
      };
      this.sockets.add(from.unref());
      from.on('data', (bytes) => pass(() => to.write(bytes)));
      from.on('error', () => {}); // `close` follows.
      from.on('close', () => {
        this.sockets.delete(from);
        pass(() => to.end());
      });
    };
    relay(client, server);
    relay(server, client);
    const { waitingSince } = this;
    client.on('data', () => waitingSince.set(client, waitingSince.get(client) ?? performance.now()));
    client.on('close', () => waitingSince.delete(client));
    server.on('data', () => waitingSince.delete(client));
  }
}

export async function startProxy(targetUrl: string): Promise<TcpProxy> {
  return new TcpProxy(await freePort(), targetUrl).start();
}
