import { setTimeout as sleep } from 'node:timers/promises';

/** Takes a sample now and then for as long as `work` runs, and one at its end. */
export async function sampleDuring<Sample>(
  work: Promise<unknown>,
  everyMs: number,
  take: () => Promise<Sample>,
): Promise<Sample[]> {
  const ended = work.then(() => true);
  const samples: Sample[] = [];
  for (let isOver = false; !isOver; samples.push(await take())) {
    isOver = await Promise.race([ended, sleep(everyMs, false)]);
  }
  return samples;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1_000;
}

/** Starts the work for each item on schedule, however slowly the earlier ones end. */
export async function atRate<T, R>(
  items: readonly T[],
  perSecond: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const start = performance.now();
  const started: Promise<R>[] = [];
  for (const [index, item] of items.entries()) {
    const early = start + (index * 1_000) / perSecond - performance.now();
    if (early > 0) await sleep(early);
    started.push(work(item));
  }
  return Promise.all(started);
}
