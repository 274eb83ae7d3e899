/** The values of an MGET, or none for a reply such as OK. */
export type Reply = (Buffer | null)[];

const LEAST_READ = 32 * 1024;
/** A reply's buffer is this much larger than the last reply was. */
const HEADROOM = 1.03;
/** One that outgrows it is most likely nearly over, unless it is twice as long already. */
const GROWTH = 1.15;
const LINE_FEED = 10;
const [ARRAY, STRING, STATUS, MINUS, ZERO] = Buffer.from('*$+-0') as Iterable<number>;

/** Reads Redis's replies in place, each in a buffer of its own. The socket fills `room()`, and calls `take`. */
export class ReplyParser {
  private bytes: Buffer = Buffer.alloc(0);
  private filled = 0;
  private parsed = 0;
  private lastLength = 0;
  /** How many values the reply still lacks. */
  private lacking = 0;
  /** Where each value starts and ends. A start of 0 is no value. */
  private bounds: number[] = [];

  constructor(private readonly onReply: (reply: Reply) => void) {}

  /** It ends about where the reply will, since what is read of the next one has to be copied. */
  room(): Buffer {
    const end = this.filled + Math.max(this.lastLength - this.filled, LEAST_READ);
    if (end > this.bytes.length)
      this.moveTo(Math.ceil(end * (this.filled > this.lastLength * 2 ? 2 : GROWTH)), 0);
    return this.bytes.subarray(this.filled, end);
  }

  /** Throws if Redis sent an error. */
  take(length: number): void {
    this.filled += length;
    while (this.parseItem()) if (this.lacking === 0) this.endReply();
  }

  /** False if the next item has not all come. */
  private parseItem(): boolean {
    const { bytes, parsed, filled } = this;
    let lineEnd = parsed;
    while (lineEnd < filled && bytes[lineEnd] !== LINE_FEED) lineEnd++;
    if (lineEnd === filled) return false;

    const kind = bytes[parsed];
    let next = lineEnd + 1;
    if (kind === STRING && this.lacking > 0) {
      const length = this.numberAt(parsed + 1, lineEnd - 1);
      if (length >= 0 && next + length + 2 > filled) return false;
      this.bounds.push(length < 0 ? 0 : next, next + length);
      if (length >= 0) next += length + 2;
      this.lacking--;
    } else if (kind === ARRAY && this.lacking === 0) this.lacking = this.numberAt(parsed + 1, lineEnd - 1);
    else if (kind !== STATUS) throw new Error(bytes.toString('utf8', parsed + 1, lineEnd - 1));
    this.parsed = next;
    return true;
  }

  /** The only negative one is -1. */
  private numberAt(start: number, end: number): number {
    if (this.bytes[start] === MINUS) return -1;
    let number = 0;
    for (let at = start; at < end; at++) number = number * 10 + (this.bytes[at] as number) - (ZERO as number);
    return number;
  }

  private endReply(): void {
    const { bytes, bounds, parsed } = this;
    const reply: Reply = [];
    for (let at = 0; at < bounds.length; at += 2)
      reply.push(bounds[at] === 0 ? null : bytes.subarray(bounds[at], bounds[at + 1]));
    this.lastLength = parsed;
    this.bounds = [];
    this.parsed = 0;
    this.moveTo(Math.max(Math.ceil(parsed * HEADROOM), this.filled - parsed) + LEAST_READ, parsed);
    this.onReply(reply);
  }

  private moveTo(size: number, from: number): void {
    const bytes = Buffer.allocUnsafeSlow(size);
    this.filled = this.bytes.copy(bytes, 0, from, this.filled);
    this.bytes = bytes;
  }
}
