import { once } from 'node:events';
import { Agent, get, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const CONNECTIONS = 64;
const TICK_MS = 10;
/** A machine that cannot keep up gets fewer requests, and not a queue without end. */
const MOST_WAITING = 1_000;

export interface Visit {
  /** By the clock on the wall, as a sale's times are. */
  sentAt: number;
  milliseconds: number;
  /** Undefined if the request failed. */
  price: string | undefined;
}

/** Shoppers arrive at a steady rate, and a few of the products draw most of them. */
export async function sendCrowd(
  url: string,
  ids: readonly string[],
  { rate, seconds }: { rate: number; seconds: number },
): Promise<Visit[]> {
  const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  let answered = 0;

  async function priceOf(id: string | undefined): Promise<string | undefined> {
    const [response] = (await once(get(`${url}/products/${id}`, { agent }), 'response')) as [IncomingMessage];
    return ((await json(response)) as { price?: string }).price;
  }

  async function visit(turn: number): Promise<Visit> {
    // Multiples of the golden ratio spread evenly, and are the same for each sale.
    const id = ids[Math.floor(ids.length * ((turn * 0.618_033_988_75) % 1) ** 3)];
    const [sentAt, start] = [Date.now(), performance.now()];
    const price = await priceOf(id).catch(() => undefined);
    answered++;
    return { sentAt, milliseconds: performance.now() - start, price };
  }

  const visits: Promise<Visit>[] = [];
  const startedAt = performance.now();
  for (let elapsed = 0; elapsed < seconds; await sleep(TICK_MS)) {
    elapsed = Math.min((performance.now() - startedAt) / 1_000, seconds);
    while (visits.length < elapsed * rate && visits.length - answered < MOST_WAITING)
      visits.push(visit(visits.length));
  }
  return Promise.all(visits).finally(() => agent.destroy());
}

export function summarize(visits: readonly Visit[]) {
  const times = visits.map(({ milliseconds }) => milliseconds).sort((a, b) => a - b);
  const percentile = (share: number) => Number(times[Math.floor(times.length * share)]?.toFixed(1));
  const failed = visits.filter(({ price }) => price === undefined).length;
  return { requests: visits.length, failed, 'p50 ms': percentile(0.5), 'p99 ms': percentile(0.99) };
}
