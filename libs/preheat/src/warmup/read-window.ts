export type Counts = Map<string, number>;

export interface Ranked {
  /** Best first. */
  readonly ids: string[];
  readonly reads: number[];
  /** Of all keys, ranked or not. */
  readonly total: number;
}

/** Counts reads per key over a window that slides, a bucket at a time. `undefined` means out of reach. */
export interface ReadWindow {
  add(counts: Counts, now: number): Promise<unknown>;
  /** The `limit` most-read keys among those with more than `threshold` reads. */
  top(limit: number, threshold: number): Promise<Ranked | undefined>;
}

export const BUCKETS_PER_WINDOW = 30;
/** A full bucket takes only keys that come with `BURST` reads at once, which bounds memory under a crawler. */
export const KEYS_PER_BUCKET = 15_000;
export const BURST = 10;

/** This instance's own counts, for when there is no Redis. */
export class LocalWindow implements ReadWindow {
  private readonly buckets: { readonly index: number; readonly counts: Counts; total: number }[] = [];
  private readonly sums: Counts = new Map();

  constructor(private readonly length: number) {}

  add(counts: Counts, now: number): Promise<void> {
    const index = Math.floor((now / this.length) * BUCKETS_PER_WINDOW);
    while (this.buckets[0] && this.buckets[0].index <= index - BUCKETS_PER_WINDOW) {
      for (const [id, reads] of this.buckets.shift()?.counts ?? []) increase(this.sums, id, -reads);
    }
    let bucket = this.buckets.at(-1);
    if (!bucket || bucket.index < index) this.buckets.push((bucket = { index, counts: new Map(), total: 0 }));
    for (const [id, reads] of counts) {
      bucket.total += reads;
      if (bucket.counts.size >= KEYS_PER_BUCKET && reads < BURST && !bucket.counts.has(id)) continue;
      increase(bucket.counts, id, reads);
      increase(this.sums, id, reads);
    }
    return Promise.resolve();
  }

  top(limit: number, threshold: number): Promise<Ranked> {
    const candidates: [string, number][] = [];
    this.sums.forEach((reads, id) => reads > threshold && candidates.push([id, reads]));
    const best = candidates.sort(([, a], [, b]) => b - a).slice(0, limit);
    const total = this.buckets.reduce((sum, bucket) => sum + bucket.total, 0);
    return Promise.resolve({ ids: best.map(([id]) => id), reads: best.map(([, reads]) => reads), total });
  }
}

/** Gives the new count. */
export function increase(counts: Counts, id: string, by: number): number {
  const sum = (counts.get(id) ?? 0) + by;
  if (sum > 0) counts.set(id, sum);
  else counts.delete(id);
  return sum;
}
