import { crc32 } from 'node:zlib';
import type { Stamp } from '../freshness/stamp.js';
import { Format } from './codec.js';
import { etagOf } from './etag.js';

/**
 * A record is an entry's bytes, the same in memory and in Redis:
 *
 *     head | value | the value that follows its expiry | … | notes (JSON) | checksum
 *
 * These are the offsets of the head's fields. Numbers are big-endian, and times are Postgres's.
 */
export const HEAD = {
  epoch: 0,
  position: 8,
  xmin: 16,
  loadedAt: 24,
  renewAt: 32,
  pinnedUntil: 40,
  lastExpiresAt: 48,
  notesSize: 56,
  end: 60,
};
const CHECKSUM_SIZE = 4;
/** The CRC-32 of any bytes that end with their own. */
const CRC_RESIDUE = 0x2144df1c;

/**
 * The offsets of a value's fields, from its start. The ETag may be zeros. A value leaves out the
 * first `repeated` bytes of its text, which are those of the value before it.
 */
const VALUE = { expiresAt: 0, format: 8, repeated: 9, size: 13, etag: 17, text: 39 };

/** The offsets of the first value's fields, from the start of the record. */
export const FIRST = {
  expiresAt: HEAD.end + VALUE.expiresAt,
  format: HEAD.end + VALUE.format,
  size: HEAD.end + VALUE.size,
  etag: HEAD.end + VALUE.etag,
  text: HEAD.end + VALUE.text,
};

/** Raise it when the layout changes, so that releases keep apart in Redis. */
export const RECORD_LAYOUT = 5;

/** Records are encoded and sent about this many bytes at a time, with a turn for live hits in between. */
export const BYTES_PER_TURN = 2 * 2 ** 20;

export interface EncodedValue {
  readonly format: Format;
  readonly text: string;
  readonly expiresAt: number;
}

export interface RecordParts {
  readonly loadedAt: number;
  readonly renewAt: number;
  readonly notes: string;
  readonly defersEtag: boolean;
  /** In the order in which they hold. */
  readonly values: readonly EncodedValue[];
}

export function encodeRecord({ loadedAt, renewAt, notes, defersEtag, values }: RecordParts): Buffer {
  const notesSize = Buffer.byteLength(notes);
  let length = HEAD.end + notesSize + CHECKSUM_SIZE;
  for (const { text } of values) length += VALUE.text + Buffer.byteLength(text);

  const record = values.length > 1 ? Buffer.allocUnsafe(length) : Buffer.allocUnsafeSlow(length);
  record.fill(0, 0, HEAD.end);
  record.writeDoubleBE(loadedAt, HEAD.loadedAt);
  record.writeDoubleBE(renewAt, HEAD.renewAt);
  record.writeDoubleBE(values.at(-1)?.expiresAt ?? Infinity, HEAD.lastExpiresAt);
  record.writeUInt32BE(notesSize, HEAD.notesSize);
  let at = HEAD.end;
  // At an expiry all the first reads come at once.
  const withEtags = !defersEtag || values.length > 1;
  for (const value of values) at = writeValue(record, value, at, withEtags);
  if (notesSize > 0) record.write(notes, at);
  return values.length > 1 ? withoutRepeats(record, values.length) : record;
}

/** The record that goes on from the second value. */
export function withoutFirstValue(record: Buffer): Buffer {
  const second = FIRST.text + record.readUInt32BE(FIRST.size);
  const repeated = record.readUInt32BE(second + VALUE.repeated);
  const next = joined([
    record.subarray(0, HEAD.end),
    record.subarray(second, second + VALUE.text),
    record.subarray(FIRST.text, FIRST.text + repeated),
    record.subarray(second + VALUE.text),
  ]);
  next.writeUInt32BE(repeated + next.readUInt32BE(FIRST.size), FIRST.size);
  return next;
}

export const textOf = (record: Buffer) =>
  record.subarray(FIRST.text, FIRST.text + record.readUInt32BE(FIRST.size));

export function storedEtagOf(record: Buffer): string | undefined {
  return record[FIRST.etag] === 0 ? undefined : record.toString('latin1', FIRST.etag, FIRST.text);
}

export const notesSizeOf = (record: Buffer) => record.readUInt32BE(HEAD.notesSize);

export function notesOf(record: Buffer): string {
  const end = record.length - CHECKSUM_SIZE;
  return record.toString('utf8', end - notesSizeOf(record), end);
}

/** Makes a record ready for Redis. The checksum starts from `seed`, so no other key can take the record for its own. */
export function withChecksum(record: Buffer, seed: number, stamp: Stamp): Buffer {
  const end = record.length - CHECKSUM_SIZE;
  record.writeDoubleBE(stamp.epoch, HEAD.epoch);
  record.writeDoubleBE(stamp.position, HEAD.position);
  record.writeDoubleBE(stamp.xmin, HEAD.xmin);
  record.writeUInt32LE(crc32(record.subarray(0, end), seed), end);
  return record;
}

let lastStamp: Stamp = { epoch: 0, position: 0, xmin: 0 };

/** The stamp of a record from Redis, or `undefined` if it is corrupt. Records that were written together share one. */
export function stampIfIntact(record: Buffer, seed: number): Stamp | undefined {
  if (record.length < FIRST.text || crc32(record, seed) !== CRC_RESIDUE) return undefined;
  const epoch = record.readDoubleBE(HEAD.epoch);
  const position = record.readDoubleBE(HEAD.position);
  const xmin = record.readDoubleBE(HEAD.xmin);
  if (epoch !== lastStamp.epoch || position !== lastStamp.position || xmin !== lastStamp.xmin)
    lastStamp = { epoch, position, xmin };
  return lastStamp;
}

/** Gives the offset after it. */
function writeValue(
  record: Buffer,
  { format, text, expiresAt }: EncodedValue,
  at: number,
  withEtag: boolean,
): number {
  const start = at + VALUE.text;
  const size = record.write(text, start);
  record.writeDoubleBE(expiresAt, at + VALUE.expiresAt);
  record[at + VALUE.format] = format;
  record.writeUInt32BE(0, at + VALUE.repeated);
  record.writeUInt32BE(size, at + VALUE.size);
  if (format !== Format.json || !withEtag) record.fill(0, at + VALUE.etag, start);
  else record.write(etagOf(record.subarray(start, start + size)), at + VALUE.etag, 'latin1');
  return start + size;
}

/** A product before, in and after a sale differs in a few fields, and would otherwise take three times the room. */
function withoutRepeats(record: Buffer, count: number): Buffer {
  const pieces = [record.subarray(0, HEAD.end)];
  let previous = record.subarray(0, 0);
  let at = HEAD.end;
  for (let index = 0; index < count; index++) {
    const start = at + VALUE.text;
    const text = record.subarray(start, start + record.readUInt32BE(at + VALUE.size));
    let repeated = 0;
    while (repeated < text.length && text[repeated] === previous[repeated]) repeated++;
    record.writeUInt32BE(repeated, at + VALUE.repeated);
    record.writeUInt32BE(text.length - repeated, at + VALUE.size);
    pieces.push(record.subarray(at, start), text.subarray(repeated));
    [previous, at] = [text, start + text.length];
  }
  return joined([...pieces, record.subarray(at)]);
}

/** Unlike `Buffer.concat`, never a slice of Node's pool. */
function joined(pieces: readonly Buffer[]): Buffer {
  const whole = Buffer.allocUnsafeSlow(pieces.reduce((sum, { length }) => sum + length, 0));
  pieces.reduce((at, piece) => at + piece.copy(whole, at), 0);
  return whole;
}
