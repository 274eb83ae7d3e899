import { crc32 } from 'node:zlib';
import type { Stamp } from '../freshness/stamp.js';
import { Format } from './codec.js';
import { etagOf } from './ready-body.js';

/**
 * A record is an entry's bytes, the same in memory and in Redis:
 *
 *     head | notes (JSON) | value | the value that follows its expiry | …
 *
 * These are the offsets of the head's fields. Numbers are big-endian, and times are Postgres's.
 */
export const HEAD = {
  checksum: 0,
  epoch: 4,
  position: 12,
  xmin: 20,
  loadedAt: 28,
  renewAt: 36,
  pinnedUntil: 44,
  hasDependencies: 52,
  firstValueAt: 53,
  notes: 57,
};

/** The offsets of a value's fields, from its start. Only JSON has an ETag here. */
export const VALUE = { expiresAt: 0, format: 8, size: 9, etag: 13, text: 35 };

/** Raise it when the layout changes, so that releases keep apart in Redis. */
export const RECORD_LAYOUT = 2;

export interface EncodedValue {
  readonly format: Format;
  readonly text: string;
  readonly expiresAt: number;
}

export interface RecordParts {
  readonly loadedAt: number;
  readonly renewAt: number;
  readonly hasDependencies: boolean;
  readonly notes: string;
  readonly values: readonly EncodedValue[];
}

export function encodeRecord({ loadedAt, renewAt, hasDependencies, notes, values }: RecordParts): Buffer {
  const firstValueAt = HEAD.notes + Buffer.byteLength(notes);
  let length = firstValueAt;
  for (const { text } of values) length += VALUE.text + Buffer.byteLength(text);

  const record = Buffer.allocUnsafeSlow(length);
  record.writeDoubleBE(loadedAt, HEAD.loadedAt);
  record.writeDoubleBE(renewAt, HEAD.renewAt);
  record.writeDoubleBE(0, HEAD.pinnedUntil);
  record[HEAD.hasDependencies] = Number(hasDependencies);
  record.writeUInt32BE(firstValueAt, HEAD.firstValueAt);
  record.write(notes, HEAD.notes);

  let at = firstValueAt;
  for (const { format, text, expiresAt } of values) {
    const size = VALUE.text + record.write(text, at + VALUE.text);
    record.writeDoubleBE(expiresAt, at + VALUE.expiresAt);
    record[at + VALUE.format] = format;
    record.writeUInt32BE(size, at + VALUE.size);
    if (format !== Format.json) record.fill(0, at + VALUE.etag, at + VALUE.text);
    else record.write(etagOf(record.subarray(at + VALUE.text, at + size)), at + VALUE.etag, 'latin1');
    at += size;
  }
  return record;
}

/** Makes a record ready for Redis. The checksum covers `key`, so no other key can take it for its own. */
export function seal(record: Buffer, key: string, stamp: Stamp): Buffer {
  record.writeDoubleBE(stamp.epoch, HEAD.epoch);
  record.writeDoubleBE(stamp.position, HEAD.position);
  record.writeDoubleBE(stamp.xmin, HEAD.xmin);
  record.writeUInt32BE(checksum(record, key), HEAD.checksum);
  return record;
}

/** The stamp of a record from Redis, or `undefined` if the record is corrupt. */
export function unseal(record: Buffer, key: string): Stamp | undefined {
  if (record.length < HEAD.notes || record.readUInt32BE(HEAD.checksum) !== checksum(record, key))
    return undefined;
  return {
    epoch: record.readDoubleBE(HEAD.epoch),
    position: record.readDoubleBE(HEAD.position),
    xmin: record.readDoubleBE(HEAD.xmin),
  };
}

const checksum = (record: Buffer, key: string) => crc32(record.subarray(HEAD.epoch), crc32(key));
