import type { Dependency } from '../freshness/dependency.js';
import type { Stamp } from '../freshness/stamp.js';
import type { Partition } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';
import { type ValueCodec, Format } from './codec.js';
import type { Lifetime } from './lifetime.js';
import { readOnly } from './read-only.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from './ready-body.js';
import { FIRST, HEAD, notesOf, storedEtagOf, textOf, withoutFirstValue } from './record.js';

/** The entry itself, its notes and its place in a Map. */
const ENTRY_OVERHEAD = 600;
/** A decoded value takes about this many times the room of its text. */
const DECODED_GROWTH = 3;
const LARGEST_SMALL_INTEGER = 2 ** 31 - 1;

/** The rows of one joined table that an entry was built from. `null` is any row. */
export type Link = readonly string[] | null;

/** An entry of another cache that a loader read. An id of `null` is any of that cache's entries. */
export type CacheRead = readonly [namespace: string, id: string | null, links: readonly Link[]];

/** What a load learned of an entry, besides its value. */
export type Notes = readonly [
  /** One for each of the cache's joins. */
  links: readonly Link[],
  version?: string | null,
  dependencies?: readonly Dependency[],
  cacheReads?: readonly CacheRead[],
];

/** What all the entries of one cache share. */
export interface Kind {
  readonly codec: ValueCodec;
  readonly lifetime: Lifetime;
}

export const sizeOfEntry = (id: string, recordLength: number) =>
  recordLength + id.length * 2 + BUFFER_OVERHEAD + ENTRY_OVERHEAD;

let serials = 0;

/**
 * A value or an absence. Memory holds the very bytes that Redis does, and derives the rest on demand: each
 * object that is kept lengthens garbage collection, and to V8 a time is an object. What a hit reads comes first.
 */
export class Entry extends Resident {
  declare partition: Partition<Entry> | undefined;
  stamp: Stamp;
  /** Until this second no time limit of any kind is near. A whole number is read without a second trip to RAM. */
  calmUntil = 0;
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
  /** Set while it is in memory, and its record lies in a pack's buffer. */
  pack: { release(entry: Entry): void } | undefined = undefined;
  /** Set when a reload was started: no hit starts another before then. */
  retryAt: number | undefined = undefined;
  private readonly kind: Kind;
  private decodedValue: unknown = undefined;
  private handOut: (() => unknown) | undefined = undefined;
  private parsedNotes: Notes | undefined = undefined;

  constructor(id: string, stamp: Stamp, record: Buffer, kind: Kind) {
    super(id, sizeOfEntry(id, record.length));
    this.stamp = stamp;
    this.format = record[FIRST.format] as Format;
    this.record = record;
    this.pinnedUntil = kind.lifetime.pinFor(0);
    this.kind = kind;
  }

  /** The loader's limit on this value, which nothing extends. Another value may follow it. */
  get expiresAt(): number {
    return this.record.readDoubleBE(FIRST.expiresAt);
  }

  /** From then on it is too old to serve. */
  get endsAt(): number {
    return this.kind.lifetime.endsAt(this);
  }

  /** From then on a hit starts a reload. */
  get dueAt(): number {
    return Math.max(this.kind.lifetime.dueAt(this), this.retryAt ?? 0);
  }

  /** 0 is no pin. An entry that was never given one is judged the slow way. */
  pin(until: number): void {
    const pinnedUntil = this.kind.lifetime.pinFor(until);
    if (pinnedUntil === this.pinnedUntil && this.calmUntil > 0) return;
    if (pinnedUntil < this.pinnedUntil) this.sharedPin = 0;
    this.pinnedUntil = pinnedUntil;
    const firstLimit = Math.min(this.isAbsent ? this.endsAt : this.kind.lifetime.dueAt(this), this.expiresAt);
    this.calmUntil = Math.min(firstLimit / 1_000, LARGEST_SMALL_INTEGER) | 0;
  }

  get isKept(): boolean {
    return this.keptIn !== 'nowhere';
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

  get links(): readonly Link[] {
    return this.notes[0];
  }

  get version(): string | undefined {
    return this.notes[1] ?? undefined;
  }

  /** Whether there are any `dependencies` or `cacheReads`, which this tells without parsing them. */
  get hasDependencies(): boolean {
    return this.record[HEAD.hasDependencies] === 1;
  }

  /** What its load was seen to read, beyond what the cache declares. */
  get dependencies(): readonly Dependency[] {
    return this.notes[2] ?? [];
  }

  get cacheReads(): readonly CacheRead[] {
    return this.notes[3] ?? [];
  }

  get isAbsent(): boolean {
    return this.format === Format.absent;
  }

  get hasSuccessor(): boolean {
    return this.expiresAt < this.lastExpiresAt;
  }

  /** When the last of its values expires. */
  get lastExpiresAt(): number {
    return this.record.readDoubleBE(HEAD.lastExpiresAt);
  }

  /** The entry for the value that follows this one's expiry. */
  successor(): Entry {
    const next = new Entry(this.id, this.stamp, withoutFirstValue(this.record), this.kind);
    next.pin(this.pinnedUntil);
    next.keptIn = this.keptIn;
    return next;
  }

  /** The one object that the codec made of the record. Whoever hands it on must copy it. */
  get decoded(): unknown {
    if (this.decodedValue === undefined) {
      const { text } = this;
      this.decodedValue = this.kind.codec.decode(this.format, text.toString());
      this.grow(text.length * DECODED_GROWTH);
    }
    return this.decodedValue;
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
      : new ReadyBody(unpooled(Buffer.from(this.kind.codec.toJson(this.value))));
    body.onGrow = (bytes) => this.grow(bytes);
    // First, since to grow can evict a neighbour, and so move this record.
    this.readyBody = body;
    this.grow(BUFFER_OVERHEAD + (isJson ? 0 : body.bytes.length));
    return body;
  }

  get json(): Buffer | undefined {
    return this.format === Format.json ? this.text : this.body?.bytes;
  }

  override onLeave(): void {
    if (!this.pack) return;
    this.pack.release(this);
    // Somebody may still hold the body.
    if (this.readyBody) this.ownRecord();
  }

  /** A record that is a slice, as of a reply from Redis, would keep all of that buffer alive. */
  ownRecord(): void {
    if (this.record.length === this.record.buffer.byteLength) return;
    this.record = unpooled(this.record);
    if (this.readyBody && this.format === Format.json) this.readyBody.content = this.text;
  }

  hasSameValueAs(other: Entry): boolean {
    return this.text.equals(other.text);
  }

  private get notes(): Notes {
    return (this.parsedNotes ??= JSON.parse(notesOf(this.record)) as Notes);
  }

  private get text(): Buffer {
    return textOf(this.record);
  }

  private grow(bytes: number): void {
    if (this.partition) this.partition.store.grow(this, bytes);
    else this.size += bytes;
  }
}
