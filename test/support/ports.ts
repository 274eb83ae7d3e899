import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

const given = new Set<number>();

/**
 * A loopback port that nobody listens on. It lies below the range that the system hands to outgoing
 * connections, so it is still free when a killed server restarts. So does Redis Cluster's bus, 10,000 above.
 */
export async function freePort(): Promise<number> {
  const port = randomInt(10_100, 20_000);
  if (given.has(port)) return freePort();
  given.add(port);
  return (await isFree(port)) ? port : freePort();
}

/** The same address by way of another port: a proxy's, a pooler's or a standby's. */
export function withPort(url: string, port: number): string {
  return Object.assign(new URL(url), { port }).href;
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().once('error', () => resolve(false));
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
  });
}
