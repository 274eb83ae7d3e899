import { Injectable } from '@nestjs/common';
import { BloomFilter } from 'bloomfilter';
import type { Change } from '../freshness/change-log.js';
import { Feed } from '../freshness/feed.js';
import type { Topic } from '../freshness/topic.js';
import type { Watch } from '../freshness/watch.js';
import { KeyScan } from './key-scan.js';

/** With 10 hashes, 15 bits a key let through under 1 absent key in 1,000. */
const BITS_PER_KEY = 15;
const HASHES = 10;
const ROOM_TO_GROW = 1.25;
const MIN_CAPACITY = 50_000;
const REBUILD_AT_GONE_SHARE = 0.25;

/** A Bloom filter that knows how worn it is. */
export class KeySet {
  private readonly bloom: BloomFilter;
  private readonly capacity: number;
  private keys = 0;
  gone = 0;

  constructor(expectedKeys: number) {
    this.capacity = Math.max(Math.ceil(expectedKeys * ROOM_TO_GROW), MIN_CAPACITY);
    this.bloom = new BloomFilter(this.capacity * BITS_PER_KEY, HASHES);
  }

  get bytes(): number {
    return this.bloom.buckets.byteLength;
  }

  get isWorn(): boolean {
    return this.keys > this.capacity || this.gone > Math.max(this.keys * REBUILD_AT_GONE_SHARE, 100);
  }

  add(key: string): void {
    if (this.bloom.test(key)) return;
    this.bloom.add(key);
    this.keys++;
  }

  mayHave(key: string): boolean {
    return this.bloom.test(key);
  }
}

/**
 * Knows which keys a table surely lacks, as of the feed's last poll.
 *
 *     the new set starts listening → the scan reads the table → the sets are swapped
 *
 * A row committed before a page of the scan is on that page, and a later one comes by the feed,
 * so no row is missed. Until there is a set, every key is let through.
 */
export class ExistenceFilter {
  private current: KeySet | undefined;
  private next: KeySet | undefined;
  private isPossible = true;
  /** A `peek` that misses is followed by a read, which asks again. */
  private lastLetThrough: string | undefined;

  constructor(
    readonly watch: Watch,
    private readonly topic: Topic,
    private readonly scan: KeyScan,
  ) {}

  get isBuilt(): boolean {
    return this.current !== undefined;
  }

  get bytes(): number {
    return this.current?.bytes ?? 0;
  }

  excludes(key: string): boolean {
    const { current, topic } = this;
    if (current === undefined || topic.isBehind || key === this.lastLetThrough) return false;
    if (!current.mayHave(topic.normalize(key))) return true;
    this.lastLetThrough = key;
    return false;
  }

  learn({ keys, gone }: Change): void {
    if (keys === null) this.current = this.next = undefined;
    for (const set of [this.current, this.next]) {
      if (!set || !keys) continue;
      for (const key of keys) set.add(this.topic.normalize(key));
      if (gone) set.gone += keys.length;
    }
  }

  async rebuildIfNeeded(signal: AbortSignal): Promise<void> {
    const { isReported, keyColumns } = this.topic;
    if (!isReported || !keyColumns || !this.isPossible || (this.current && !this.current.isWorn)) return;
    this.isPossible = await this.scan.isComplete(this.watch);
    if (!this.isPossible) return;
    const set = (this.next = new KeySet(await this.scan.count(this.watch)));
    try {
      for await (const keys of this.scan.pages(this.watch, keyColumns)) {
        if (signal.aborted || this.next !== set) return;
        for (const key of keys) set.add(this.topic.normalize(key));
      }
      this.current = this.next;
      this.lastLetThrough = undefined;
    } finally {
      this.next = undefined;
    }
  }
}

/** One filter for each watched table, however many caches use it. */
@Injectable()
export class ExistenceFilters {
  private readonly filters = new Map<string, ExistenceFilter>();

  constructor(
    private readonly feed: Feed,
    private readonly scan: KeyScan,
  ) {}

  get all(): ExistenceFilter[] {
    return [...this.filters.values()];
  }

  for(watch: Watch): ExistenceFilter {
    const existing = this.filters.get(watch.name);
    if (existing) return existing;
    const topic = this.feed.topic(watch);
    const filter = new ExistenceFilter(watch, topic, this.scan);
    topic.listen((change) => filter.learn(change));
    this.filters.set(watch.name, filter);
    return filter;
  }

  async maintain(signal: AbortSignal): Promise<void> {
    for (const filter of this.filters.values()) await filter.rebuildIfNeeded(signal);
  }
}
