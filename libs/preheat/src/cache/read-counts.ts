/** An entry, or what stands for one. */
export interface Counted {
  readonly id: string;
  readonly isAbsent: boolean;
  /** Its place in the cache's `ReadCounts`, or -1. */
  countedAt: number;
}

/**
 * How often each key of a cache was read, for hot detection. An entry knows its place here, so a read costs no
 * lookup. Nothing here points back, or an entry that was evicted would stay alive until the next `drain`.
 */
export class ReadCounts {
  private ids: string[] = [];
  private counts: number[] = [];
  /** Places are never used twice. Those below this one were drained. */
  private first = 0;

  add(entry: Counted, reads = 1): void {
    if (entry.isAbsent) return;
    if (entry.countedAt < this.first) {
      entry.countedAt = this.first + this.ids.length;
      this.ids.push(entry.id);
      this.counts.push(0);
    }
    (this.counts[entry.countedAt - this.first] as number) += reads;
  }

  /** A key whose entry was replaced comes more than once. */
  drain(visit: (id: string, reads: number) => void): void {
    const { ids, counts } = this;
    this.first += ids.length;
    [this.ids, this.counts] = [[], []];
    ids.forEach((id, at) => visit(id, counts[at] as number));
  }
}
