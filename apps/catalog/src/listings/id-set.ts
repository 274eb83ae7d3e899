/** The bits of half a megabyte. */
const MAX_SPAN = 2 ** 22;

/** In `array_send`'s form, a header comes first, and each element follows its length. */
const HEADER_BYTES = 20;
const LENGTH_BYTES = 4;
const ELEMENT_BYTES = LENGTH_BYTES + 8;

/** Gives the `product_id`s of a query's rows in the form that is quickest to write and to read. */
export const packedIdsSql = (select: string) =>
  `SELECT array_send(ARRAY(SELECT product_id FROM (${select}) found)) AS packed`;

/**
 * Product ids that one statement found, for the next ones to use. They go back to Postgres as a bitmap, since to
 * test a bit adds next to nothing to a step along an index, where a hash join doubles it.
 */
export class IdSet {
  readonly size: number;
  private readonly elements: DataView;
  private readonly bitmap: { lowest: number; highest: number; hex: string } | undefined;

  constructor(packed: Buffer) {
    const elements = packed.subarray(HEADER_BYTES);
    this.elements = new DataView(elements.buffer, elements.byteOffset, elements.length);
    this.size = elements.length / ELEMENT_BYTES;
    this.bitmap = this.toBitmap();
  }

  /** SQL for an array of the ids. */
  get array(): string {
    const idAt = (at: number) => this.elements.getBigInt64(at * ELEMENT_BYTES + LENGTH_BYTES);
    return `'{${Array.from({ length: this.size }, (_, at) => idAt(at)).join()}}'::bigint[]`;
  }

  /** SQL that tests a column. IS TRUE keeps it from becoming a join, which need not keep the rows' order. */
  has(column: string): string {
    if (!this.bitmap) return `(${column} IN (SELECT unnest(${this.array}))) IS TRUE`;
    const { lowest, highest, hex } = this.bitmap;
    return `CASE WHEN ${column} BETWEEN ${lowest} AND ${highest}
      THEN get_bit(decode('${hex}', 'hex'), ${column} - (${lowest})) = 1 END`;
  }

  /** There is none for ids that lie far apart, or that a number cannot hold. */
  private toBitmap() {
    const ids = new Float64Array(this.size);
    let [lowest, highest] = [Infinity, -Infinity];
    for (let at = 0; at < ids.length; at++) {
      const start = at * ELEMENT_BYTES + LENGTH_BYTES;
      const id = this.elements.getInt32(start) * 2 ** 32 + this.elements.getUint32(start + 4);
      ids[at] = id;
      lowest = Math.min(lowest, id);
      highest = Math.max(highest, id);
    }
    if (![lowest, highest].every(Number.isSafeInteger) || highest - lowest >= MAX_SPAN) return undefined;

    const bits = Buffer.alloc(((highest - lowest) >> 3) + 1);
    for (const id of ids) {
      const offset = id - lowest;
      bits[offset >> 3] = (bits[offset >> 3] as number) | (1 << (offset & 7));
    }
    return { lowest, highest, hex: bits.toString('hex') };
  }
}
