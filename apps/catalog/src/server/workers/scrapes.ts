import cluster, { type Worker } from 'node:cluster';
import { randomUUID } from 'node:crypto';
import { on } from 'node:events';
import type { Registry } from 'prom-client';

/** A worker that is stuck is left out, rather than fail the scrape of the others. */
const PATIENCE_MS = 2_000;

type Report = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

/**
 * A scrape reaches any one worker, and must show them all:
 *
 *   that worker ─`gather`→ primary ─`report`→ each worker, and back along the same way as `reports`
 */
interface Message {
  scrape: 'gather' | 'report' | 'reports';
  id: string;
  reports?: Report[];
}

/**
 * Each worker keeps series of its own. Their sum would fall when a worker is replaced, which
 * Prometheus would take for a reset, and count all that the others had ever served once more.
 */
export function scraperOfGroup(registry: Registry): () => Promise<string> {
  const { worker } = cluster;
  if (!worker) return () => registry.metrics();
  registry.setDefaultLabels({ worker: worker.id });
  const report = async () => [await registry.getMetricsAsJSON()];
  answer(worker, 'report', report);

  return async () => {
    const { AggregatorRegistry } = await import('prom-client');
    const reports = await ask(worker, 'gather', PATIENCE_MS * 2).catch(report);
    return AggregatorRegistry.aggregate(reports).metrics();
  };
}

/** The primary's part. A worker that is still warming up is asked only if the scrape came to it. */
export function relayScrapes(worker: Worker, warm: ReadonlySet<Worker>): void {
  answer(worker, 'gather', async () => {
    const asked = [...new Set([worker, ...warm])].map((each) =>
      ask(each, 'report', PATIENCE_MS).catch(() => []),
    );
    return (await Promise.all(asked)).flat();
  });
}

async function ask(peer: Worker, scrape: Message['scrape'], patience: number): Promise<Report[]> {
  const id = randomUUID();
  send(peer, { scrape, id });
  for await (const [reply] of on(peer, 'message', { signal: AbortSignal.timeout(patience) })) {
    const { scrape: kind, id: replyTo, reports = [] } = reply as Partial<Message>;
    if (kind === 'reports' && replyTo === id) return reports;
  }
  return [];
}

function answer(peer: Worker, question: Message['scrape'], gather: () => Promise<Report[]>): void {
  // Each scrape under way listens for its reply.
  peer.setMaxListeners(0);
  peer.on('message', ({ scrape, id }: Message) => {
    if (scrape === question) void gather().then((reports) => send(peer, { scrape: 'reports', id, reports }));
  });
}

/** A peer that has ended gives no reply, which is how that is noticed. */
const send = (peer: Worker, message: Message) => peer.send(message, () => {});
