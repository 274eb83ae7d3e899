import { crc32 } from 'node:zlib';
import type { Stamp } from '../freshness/stamp.js';
import type { Link, Stamped } from '../freshness/verdicts.js';
import type { Shelf } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';
import { type Codec, Format } from './codec.js';
import { readOnly } from './read-only.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from './ready-body.js';

/** Where each field of a record begins. Numbers are big-endian; then come the notes (JSON) and the payload. */
const AT = {
  checksum: 0,
  epoch: 4,
  position: 12,
  xmin: 20,
  loadedAt: 28,
  renewAt: 36,
  expiresAt: 44,
  format: 52,
  payloadAt: 53,
  notes: 57,
};

/** The entry itself, its links and its place in a Map. */
const ENTRY_OVERHEAD = 600;
/** A decoded value takes about this many times the room of its text. */
const DECODED_GROWTH = 3;

/** All that is known of a value besides its bytes. Times are Postgres's. */
export interface Facts {
  readonly stamp: Stamp;
  readonly links: readonly Link[];
  readonly version: string | undefined;
  readonly loadedAt: number;
  /** The end of its jittered life. */
  readonly renewAt: number;
  /** The loader's own limit, which nothing extends. */
  readonly expiresAt: number;
}

type Notes = readonly [links: readonly Link[], version: string | null];

let serials = 0;

/**
 * A value or an absence. Memory holds the very bytes that Redis does, and derives the rest on demand:
 * most entries are never asked for their links, and each object that is kept lengthens garbage collection.
 */
export class Entry extends Resident implements Stamped, Facts {
  declare shelf: Shelf<Entry> | undefined;
  serial = ++serials;
  /** From then on it is not served. */
  endsAt = Infinity;
  /** From then on a hit starts a reload. */
  dueAt = Infinity;
  pinnedUntil = 0;
  /** Since hot detection last collected them. */
  reads = 0;
  /** Once the value is decoded, and if all callers can have the same one: what `get` returns for a hit. */
  sharedValue: Promise<unknown> | undefined = undefined;
  private readyBody: ReadyBody | undefined = undefined;
  private handOut: (() => unknown) | undefined = undefined;
  private parsedNotes: Notes | undefined = undefined;

  private constructor(
    id: string,
    public stamp: Stamp,
    private readonly format: Format,
    private readonly record: Buffer,
    private readonly codec: Codec,
  ) {
    super(id, record.length + id.length * 2 + BUFFER_OVERHEAD + ENTRY_OVERHEAD);
  }

  static of(id: string, value: unknown, facts: Facts, codec: Codec): Entry {
    const { format, text } = codec.encode(value);
    const notes = JSON.stringify([facts.links, facts.version]);
    const payloadAt = AT.notes + Buffer.byteLength(notes);
    const record = Buffer.allocUnsafeSlow(payloadAt + Buffer.byteLength(text));
    record.writeDoubleBE(facts.loadedAt, AT.loadedAt);
    record.writeDoubleBE(facts.renewAt, AT.renewAt);
    record.writeDoubleBE(facts.expiresAt, AT.expiresAt);
    record.writeUInt8(format, AT.format);
    record.writeUInt32BE(payloadAt, AT.payloadAt);
    record.write(notes, AT.notes);
    record.write(text, payloadAt);
    return new Entry(id, facts.stamp, format, record, codec);
  }

  /** `undefined` if the record is corrupt, or was made for another key. */
  static fromRecord(id: string, key: string, record: Buffer, codec: Codec): Entry | undefined {
    if (record.length < AT.notes || record.readUInt32BE(AT.checksum) !== checksum(key, record))
      return undefined;
    const number = (at: number) => record.readDoubleBE(at);
    const stamp = { epoch: number(AT.epoch), position: number(AT.position), xmin: number(AT.xmin) };
    return new Entry(id, stamp, record[AT.format] as Format, unpooled(record), codec);
  }

  /** With the stamp as it is now. */
  toRecord(key: string): Buffer {
    const { record, stamp } = this;
    record.writeDoubleBE(stamp.epoch, AT.epoch);
    record.writeDoubleBE(stamp.position, AT.position);
    record.writeDoubleBE(stamp.xmin, AT.xmin);
    record.writeUInt32BE(checksum(key, record), AT.checksum);
    return record;
  }

  get loadedAt(): number {
    return this.record.readDoubleBE(AT.loadedAt);
  }

  get renewAt(): number {
    return this.record.readDoubleBE(AT.renewAt);
  }

  get expiresAt(): number {
    return this.record.readDoubleBE(AT.expiresAt);
  }

  get links(): readonly Link[] {
    return this.notes[0];
  }

  get version(): string | undefined {
    return this.notes[1] ?? undefined;
  }

  get isAbsent(): boolean {
    return this.format === Format.absent;
  }

  get value(): unknown {
    if (!this.handOut) {
      const value = this.codec.decode(this.format, this.payload.toString());
      this.handOut = readOnly(value);
      if (Object.isFrozen(value)) this.sharedValue = Promise.resolve(this.handOut());
      this.grow(this.record.length * DECODED_GROWTH);
    }
    return this.handOut();
  }

  get body(): ReadyBody | undefined {
    if (this.readyBody || this.isAbsent) return this.readyBody;
    const isJson = this.format === Format.json;
    const body = new ReadyBody(isJson ? this.payload : unpooled(Buffer.from(this.codec.toJson(this.value))));
    body.onGrow = (bytes) => this.grow(bytes);
    this.grow(BUFFER_OVERHEAD + (isJson ? 0 : body.bytes.length));
    return (this.readyBody = body);
  }

  hasSameValueAs(other: Entry): boolean {
    return this.payload.equals(other.payload);
  }

  private get notes(): Notes {
    return (this.parsedNotes ??= JSON.parse(this.record.toString('utf8', AT.notes, this.payloadAt)) as Notes);
  }

  private get payload(): Buffer {
    return this.record.subarray(this.payloadAt);
  }

  private get payloadAt(): number {
    return this.record.readUInt32BE(AT.payloadAt);
  }

  private grow(bytes: number): void {
    if (this.shelf) this.shelf.memory.grow(this, bytes);
    else this.size += bytes;
  }
}

const checksum = (key: string, record: Buffer) => crc32(record.subarray(AT.epoch), crc32(key));
