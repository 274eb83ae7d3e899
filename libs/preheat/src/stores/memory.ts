import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import { Ghosts } from './ghosts.js';
import { quickHash } from './quick-hash.js';
import { Queue, type Resident } from './queue.js';

/** How a newcomer is treated: on probation, as known to be hot, as an absence, or as pinned. */
export type Standing = 'new' | 'hot' | 'absent' | 'pinned';

const PROBATION_SHARE = 0.1;
const ABSENT_SHARE = 0.02;
const PINNED_SHARE = 0.8;
const USES_TO_STAY = 2;
const MAX_USES = 7;

/**
 * One byte budget for all caches, spent by S3-FIFO (Yang et al., SOSP 2023).
 *
 * A newcomer waits in a small probation queue, and moves to the main queue only if it is read
 * twice there, or comes back soon after it was dropped. So a crawler or a warm-up passes through without
 * flushing the hot set. The main queue gives an entry one more round for each recent read.
 * A hit only raises a counter; nothing moves until room is needed.
 *
 * Absences have a small budget of their own, so a flood of them evicts only each other.
 */
@Injectable()
export class MemoryStore {
  readonly capacity: number;
  evictions = 0;
  /** How often an entry has given way to one with another value. */
  replacements = 0;
  private reserved = 0;
  private readonly probation = new Queue();
  private readonly main = new Queue();
  private readonly absent = new Queue();
  private readonly pinned = new Queue();
  private readonly ghosts = new Ghosts();

  constructor(settings: Settings) {
    this.capacity = settings.memory;
  }

  get bytes(): number {
    return this.valueBytes + this.absent.bytes + this.reserved;
  }

  get pinnedBytes(): number {
    return this.pinned.bytes;
  }

  get pinnableBytes(): number {
    return Math.floor(this.capacity * PINNED_SHARE);
  }

  /** False for a resident whose pin found no room. */
  isPinned(resident: Resident): boolean {
    return resident.queue === this.pinned;
  }

  private hasRoomToPin(size: number): boolean {
    return this.pinned.bytes + size <= this.pinnableBytes;
  }

  /** Keeps this many bytes from the entries, for what the feed remembers of changes. */
  reserve(bytes: number): void {
    this.reserved = bytes;
    this.makeRoom();
  }

  partition<T extends Resident>(name: string): Partition<T> {
    return new Partition<T>(name, this);
  }

  admit(resident: Resident, standing: Standing, predecessor?: Resident): void {
    const queue = this.queueFor(resident, standing, predecessor);
    resident.uses = predecessor?.uses ?? 0;
    if (predecessor?.queue === queue) {
      queue.replace(predecessor, resident);
    } else {
      predecessor?.queue?.remove(predecessor);
      queue.push(resident);
    }
    this.makeRoom();
  }

  /** A resident has derived more from itself, such as its compressed form. */
  grow(resident: Resident, bytes: number): void {
    resident.size += bytes;
    if (!resident.queue) return;
    resident.queue.bytes += bytes;
    this.makeRoom();
  }

  private get valueBytes(): number {
    return this.probation.bytes + this.main.bytes + this.pinned.bytes;
  }

  private get ghostCapacity(): number {
    return this.probation.count + this.main.count;
  }

  private queueFor(resident: Resident, standing: Standing, predecessor?: Resident): Queue {
    const current = predecessor?.queue;
    if (standing === 'absent') return this.absent;
    if (standing === 'pinned' && (current === this.pinned || this.hasRoomToPin(resident.size)))
      return this.pinned;
    if (standing === 'hot' || current === this.main || current === this.pinned) return this.main;
    return !current && this.ghosts.take(ghostOf(resident), this.ghostCapacity) ? this.main : this.probation;
  }

  private makeRoom(): void {
    const { absent, probation, main, pinned, capacity } = this;
    while (absent.oldest && absent.bytes > capacity * ABSENT_SHARE) this.evict(absent.oldest);
    while (pinned.oldest && pinned.bytes > this.pinnableBytes) this.move(pinned.oldest, main);

    const budget = capacity * (1 - ABSENT_SHARE) - this.reserved;
    while (this.valueBytes > budget) {
      const probationIsFull = probation.bytes > (budget - pinned.bytes) * PROBATION_SHARE;
      if (probation.oldest && (probationIsFull || !main.oldest)) this.endProbation(probation.oldest);
      else if (!main.oldest) return;
      else if (main.oldest.uses-- > 0) this.move(main.oldest, main);
      else this.evict(main.oldest);
    }
  }

  private endProbation(resident: Resident): void {
    if (resident.uses >= USES_TO_STAY) {
      resident.uses = 0;
      this.move(resident, this.main);
    } else {
      this.ghosts.add(ghostOf(resident), this.ghostCapacity);
      this.evict(resident);
    }
  }

  private move(resident: Resident, queue: Queue): void {
    resident.queue?.remove(resident);
    queue.push(resident);
  }

  private evict(resident: Resident): void {
    this.evictions++;
    resident.partition?.forget(resident.id);
  }
}

const ghostOf = ({ id, partition }: Resident) => quickHash(id, partition?.seed);

/** One cache's part of memory. */
export class Partition<T extends Resident> {
  /** Keeps the hashes of its keys apart from those of other caches. */
  readonly seed: number;
  private readonly residents = new Map<string, T>();

  constructor(
    readonly name: string,
    readonly store: MemoryStore,
  ) {
    this.seed = quickHash(name);
  }

  get count(): number {
    return this.residents.size;
  }

  get(id: string): T | undefined {
    return this.residents.get(id);
  }

  has(id: string): boolean {
    return this.residents.has(id);
  }

  values(): IterableIterator<T> {
    return this.residents.values();
  }

  /** Counts a read by a user. Looks by background work do not count. */
  use(resident: T, times = 1): void {
    if (resident.uses < MAX_USES) resident.uses = Math.min(resident.uses + times, MAX_USES);
  }

  /** Adds or replaces a resident, or gives one that is already here a new standing. */
  put(resident: T, standing: Standing): void {
    const predecessor = this.residents.get(resident.id);
    // One giant would otherwise push everything out on its way through.
    if (resident.size > this.store.capacity / 2) return this.forget(resident.id);
    resident.partition = this;
    this.residents.set(resident.id, resident);
    this.store.admit(resident, standing, predecessor);
  }

  forget(id: string): void {
    const resident = this.residents.get(id);
    resident?.queue?.remove(resident);
    this.residents.delete(id);
  }
}
