import type { Dependency } from '../freshness/dependency.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Partition } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';
import { type ValueCodec, Format } from './codec.js';
import type { Lifetime } from './lifetime.js';
import { readOnly } from './read-only.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from './ready-body.js';
import { FIRST, HEAD, notesOf, notesSizeOf, storedEtagOf, textOf, withoutFirstValue } from './record.js';

/** The entry itself, and its place in a Map. */
const ENTRY_OVERHEAD = 600;
/** A decoded value, or notes, take about this many times the room of its text. */
const DECODED_GROWTH = 3;
const LARGEST_SMALL_INTEGER = 2 ** 31 - 1;

/** What a load learned of an entry, besides its value. */
type Notes = readonly [dependencies: readonly Dependency[], version?: string];

const NO_NOTES: Notes = [[]];
const NOT_DECODED = Symbol('not decoded');

export function encodeNotes(dependencies: readonly Dependency[], version: string | undefined): string {
  if (version !== undefined) return JSON.stringify([dependencies, version]);
  return dependencies.length > 0 ? JSON.stringify([dependencies]) : '';
}

/** What all the entries of one cache share. */
export interface EntryConfig {
  readonly codec: ValueCodec;
  readonly lifetime: Lifetime;
}

let serials = 0;

/**
 * A value or an absence. Memory holds the very bytes that Redis does, and derives the rest on demand: each
 * object that is kept lengthens garbage collection, and to V8 a time is an object. What a hit reads comes first.
 */
export class Entry extends Resident {
  declare partition: Partition<Entry> | undefined;
  stamp: Stamp;
  /** Until this second no time limit of any kind is near. A whole number is read without a second trip to RAM. */
  noDeadlineBefore = 0;
  /** Its place in the cache's `ReadCounts`. */
  countedAt = -1;
  /** Once the value is decoded, and if all callers can have the same one: what `get` returns for a hit. */
  sharedValue: Promise<unknown> | undefined = undefined;
  private readonly format: Format;
  serial = ++serials;
  private readyBody: ReadyBody | undefined = undefined;
  record: Buffer;
  /** In this instance's memory. */
  pinnedUntil: number;
  /** `nowhere`: it only answers those who asked for it. `memory`: it must not reach Redis. */
  keptIn: 'everywhere' | 'memory' | 'nowhere' = 'everywhere';
  /** Set when a reload was started: no hit starts another before then. */
  retryAt: number | undefined = undefined;
  private readonly config: EntryConfig;
  private decodedValue: unknown = NOT_DECODED;
  private handOut: (() => unknown) | undefined = undefined;
  private parsedNotes: Notes | undefined = undefined;

  constructor(id: string, stamp: Stamp, record: Buffer, config: EntryConfig) {
    super(
      id,
      record.length + notesSizeOf(record) * DECODED_GROWTH + id.length * 2 + BUFFER_OVERHEAD + ENTRY_OVERHEAD,
    );
    this.stamp = stamp;
    this.format = record[FIRST.format] as Format;
    this.record = record;
    this.pinnedUntil = config.lifetime.pinFor(0);
    this.config = config;
  }

  /** The loader's limit on this value, which nothing extends. Another value may follow it. */
  get expiresAt(): number {
    return this.record.readDoubleBE(FIRST.expiresAt);
  }

  /** From then on it is too old to serve. */
  get endsAt(): number {
    return this.config.lifetime.endsAt(this);
  }

  /** From then on a hit starts a reload. */
  get dueAt(): number {
    return Math.max(this.config.lifetime.dueAt(this), this.retryAt ?? 0);
  }

  /** 0 is no pin. An entry that was never given one is judged the slow way. */
  pin(until: number): void {
    const pinnedUntil = this.config.lifetime.pinFor(until);
    if (pinnedUntil === this.pinnedUntil && this.noDeadlineBefore > 0) return;
    if (pinnedUntil < this.pinnedUntil) this.sharedPin = 0;
    this.pinnedUntil = pinnedUntil;
    const firstLimit = Math.min(
      this.isAbsent ? this.endsAt : this.config.lifetime.dueAt(this),
      this.expiresAt,
    );
    this.noDeadlineBefore = Math.min(firstLimit / 1_000, LARGEST_SMALL_INTEGER) | 0;
  }

  get isKept(): boolean {
    return this.keptIn !== 'nowhere';
  }

  get isShared(): boolean {
    return this.keptIn === 'everywhere';
  }

  get loadedAt(): number {
    return this.record.readDoubleBE(HEAD.loadedAt);
  }

  /** The end of its jittered life. */
  get renewAt(): number {
    return this.record.readDoubleBE(HEAD.renewAt);
  }

  /** The pin of the instance that wrote it to Redis. It keeps the entry from ageing on those with no room to pin it. */
  get sharedPin(): number {
    return this.record.readDoubleBE(HEAD.pinnedUntil);
  }

  set sharedPin(until: number) {
    this.record.writeDoubleBE(until, HEAD.pinnedUntil);
  }

  get version(): string | undefined {
    return this.notes[1];
  }

  /** Those that its load found. `Judge` adds those that follow from its key. */
  get dependencies(): readonly Dependency[] {
    return this.notes[0];
  }

  get isAbsent(): boolean {
    return this.format === Format.absent;
  }

  hasNoDeadlineBy(time: number): boolean {
    return time < this.noDeadlineBefore * 1_000;
  }

  get hasSuccessor(): boolean {
    return this.expiresAt < this.lastExpiresAt;
  }

  /** Whether its value has expired by then, and the next one holds. */
  isSupersededAt(time: number): boolean {
    return !this.hasNoDeadlineBy(time) && time >= this.expiresAt && this.hasSuccessor;
  }

  /** When the last of its values expires. */
  get lastExpiresAt(): number {
    return this.record.readDoubleBE(HEAD.lastExpiresAt);
  }

  /** The entry for the value that follows this one's expiry. */
  successor(): Entry {
    const next = new Entry(this.id, this.stamp, withoutFirstValue(this.record), this.config);
    next.pin(this.pinnedUntil);
    next.keptIn = this.keptIn;
    return next;
  }

  /** The one object that the codec made of the record. Whoever hands it on must copy it. */
  get decoded(): unknown {
    if (this.decodedValue === NOT_DECODED) {
      const { text } = this;
      this.setDecoded(this.config.codec.decode(this.format, text.toString()), text.length * DECODED_GROWTH);
    }
    return this.decodedValue;
  }

  setDecoded(value: unknown, bytes: number): void {
    this.decodedValue = value;
    this.grow(bytes);
  }

  get value(): unknown {
    if (!this.handOut) {
      const value = this.decoded;
      this.handOut = readOnly(value);
      if (Object.isFrozen(value)) this.sharedValue = Promise.resolve(this.handOut());
    }
    return this.handOut();
  }

  get body(): ReadyBody | undefined {
    if (this.readyBody || this.isAbsent) return this.readyBody;
    const isJson = this.format === Format.json;
    const body = isJson
      ? new ReadyBody(this.text, undefined, storedEtagOf(this.record))
      : new ReadyBody(unpooled(Buffer.from(this.config.codec.toJson(this.value))));
    body.onGrow = (bytes) => this.grow(bytes);
    this.readyBody = body;
    this.grow(BUFFER_OVERHEAD + (isJson ? 0 : body.bytes.length));
    return body;
  }

  get json(): Buffer | undefined {
    return this.format === Format.json ? this.text : this.body?.bytes;
  }

  /** A record that is a slice, as of a reply from Redis, would keep all of that buffer alive. */
  ownRecord(): void {
    if (this.record.length === this.record.buffer.byteLength) return;
    this.record = unpooled(this.record);
  }

  hasSameValueAs(other: Entry): boolean {
    return this.text.equals(other.text);
  }

  private get notes(): Notes {
    return (this.parsedNotes ??= notesSizeOf(this.record)
      ? (JSON.parse(notesOf(this.record)) as Notes)
      : NO_NOTES);
  }

  private get text(): Buffer {
    return textOf(this.record);
  }

  private grow(bytes: number): void {
    if (this.partition) this.partition.store.grow(this, bytes);
    else this.size += bytes;
  }
}
