import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { inParallel } from './collections.js';
import type { Contender } from './contenders.js';
import type { Instance, Reply } from './instance.js';
import type { Lab } from './lab.js';
import type { Setup } from './setup.js';
import type { Site } from './site.js';
import { type Check, CONNECTIONS, type Round, Wrk } from './wrk.js';

const COMPARED_BODIES = 20;
/** V8 compiles a function by how often it is called. On one connection, a contender speeds up for several rounds. */
const UNTIMED_REQUESTS = 20_000;
/** Time for the jobs that fell due while a contender was frozen, which would otherwise crowd into its round. */
const WAKING_MS = 700;

export interface Contest {
  products: number;
  paths: string[];
  setup?: Partial<Setup>;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** Default 200. For 304, each request carries the ETag that the contender gave. */
  status?: 200 | 304 | 404;
  /** A part of the `Cache-Status` that each of our answers must have. */
  cacheStatus: string;
  /** Default: ask for every path once. */
  prime?: (instance: Instance) => Promise<unknown>;
  /** Wraps each round, to prepare it and to prove where its answers came from. */
  around?: (site: Site, run: () => Promise<Round>) => Promise<Round>;
  /** The untimed round is long enough for start-up work to end. */
  startsAtOnce?: boolean;
  /** There is no untimed round, so the timed ones are the process's first seconds. */
  isNewProcess?: boolean;
  /** Default 64. */
  connections?: number;
  /** Shortens rounds that would otherwise run out of paths. */
  maxSeconds?: number;
}

/** Answers a second for each contender, once it has shown that it sends the same bodies as the others. */
export async function throughput(lab: Lab, contenders: readonly Contender[], contest: Contest) {
  const { paths, setup, status = 200, around = (_, run) => run(), maxSeconds = Infinity } = contest;
  const seconds = Math.min(lab.options.seconds, maxSeconds);
  const headers = { ...contest.headers, ...(setup?.needs === 'gzip' && { 'Accept-Encoding': 'gzip' }) };
  const distinct = [...new Set(paths)];
  const runs: Record<string, () => Promise<number>> = {};
  let agreed: string | undefined;

  for (const contender of contenders) {
    const site = await lab.site(contender, contest.products);
    const instance = await site.start(setup);
    const ask = (path: string) => instance.expect(path, { headers }, status === 404 ? 404 : 200);

    // From the middle, which a round that must find nothing in memory reaches late.
    const samples = await inParallel(distinct.slice(distinct.length / 2).slice(0, COMPARED_BODIES), 1, ask);
    const bodies = samples
      .map(({ body }) => String(setup?.needs === 'gzip' ? gunzipSync(body) : body))
      .join();
    if (status === 200 && bodies !== (agreed ??= bodies)) {
      throw new Error(`${contender} and ${contenders[0]} send different bodies.`);
    }

    const etags = new Map<string, string | undefined>();
    if (contest.prime) await contest.prime(instance);
    else
      await inParallel(distinct, CONNECTIONS, async (path) =>
        etags.set(path, (await ask(path)).headers.etag),
      );
    if (!contest.startsAtOnce) await site.settle();

    const wrk = new Wrk(
      instance,
      status === 304 ? paths.map((path) => `${path} ${etags.get(path)}`) : paths,
      headers,
      contest.connections,
    );
    const cacheStatus = { preheat: contest.cacheStatus, nginx: 'edge; hit' }[contender as string];
    const check = { status, cacheStatus, ...(status !== 304 && bodiesLike(samples)) };
    for (let answered = 0; !contest.isNewProcess && answered < UNTIMED_REQUESTS;)
      answered += (await around(site, () => wrk.run(seconds, check))).requests;

    // Reading every answer would hold the quickest contenders down to wrk's own pace.
    const timedCheck = status === 404 || contest.isNewProcess ? check : undefined;
    // Frozen between its turns, or its polls and timers would take a share of the others' core.
    instance.pause();
    runs[contender] = async () => {
      instance.resume();
      await sleep(WAKING_MS);
      const { perSecond } = await around(site, () => wrk.run(seconds, timedCheck));
      instance.pause();
      return perSecond;
    };
  }

  const rates = await lab.interleave(runs);
  await lab.clear();
  return rates;
}

function bodiesLike(samples: Reply[]): Partial<Check> {
  const shortest = Math.min(...samples.map(({ body }) => body.length));
  return { bodyStart: samples[0]?.body.subarray(0, 6), shortestBody: Math.floor(shortest / 2) };
}
