const BATCH_BYTES = 16 * 2 ** 20;

/** How many keys a batch takes: the cache's `batchSize`, or fewer where values are large. */
export class BatchSize {
  private recordSize = 1;

  constructor(private readonly largest: () => number) {}

  get keys(): number {
    return Math.min(this.largest(), Math.ceil(BATCH_BYTES / this.recordSize));
  }

  note(record: Buffer): void {
    this.recordSize += (record.length - this.recordSize) / 16;
  }
}
