import { once } from 'node:events';
import { Agent, get, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const CONNECTIONS = 64;
const TICK_MS = 10;
/** A machine that cannot keep up gets fewer requests, and not a queue without end. */
const MOST_WAITING = 1_000;

export interface Crowd {
  requests: number;
  failed: number;
  'p50 ms': number;
  'p99 ms': number;
}

/** Shoppers arrive at a steady rate, and a few of the products draw most of them. */
export async function sendCrowd(
  url: string,
  ids: readonly string[],
  { rate, seconds }: { rate: number; seconds: number },
): Promise<Crowd> {
  const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  const times: number[] = [];
  let failed = 0;

  async function visit(turn: number): Promise<void> {
    // Multiples of the golden ratio spread evenly, and are the same for each sale.
    const id = ids[Math.floor(ids.length * ((turn * 0.618_033_988_75) % 1) ** 3)];
    const sentAt = performance.now();
    try {
      const [response] = (await once(get(`${url}/products/${id}`, { agent }), 'response')) as [
        IncomingMessage,
      ];
      await once(response.resume(), 'end');
      if (response.statusCode !== 200) failed++;
    } catch {
      failed++;
    }
    times.push(performance.now() - sentAt);
  }

  const visits: Promise<void>[] = [];
  const startedAt = performance.now();
  for (let elapsed = 0; elapsed < seconds; await sleep(TICK_MS)) {
    elapsed = Math.min((performance.now() - startedAt) / 1_000, seconds);
    while (visits.length < elapsed * rate && visits.length - times.length < MOST_WAITING)
      visits.push(visit(visits.length));
  }
  await Promise.all(visits);
  agent.destroy();

  times.sort((a, b) => a - b);
  const percentile = (share: number) => Number(times[Math.floor(times.length * share)]?.toFixed(1));
  return { requests: times.length, failed, 'p50 ms': percentile(0.5), 'p99 ms': percentile(0.99) };
}
