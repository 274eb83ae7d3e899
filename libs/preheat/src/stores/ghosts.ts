import { crc32 } from 'node:zlib';

/** Remembers which keys were evicted lately, as small hashes: a collision only admits a key too readily. */
export class Ghosts {
  private young = new Map<number, number>();
  private old = new Map<number, number>();
  private evictions = 0;

  add(name: string, capacity: number): void {
    if (this.young.size >= capacity) [this.old, this.young] = [this.young, new Map<number, number>()];
    this.young.set(hash(name), ++this.evictions);
  }

  /** Whether the key is among the last `capacity` evicted. A key comes back on that claim only once. */
  take(name: string, capacity: number): boolean {
    if (this.evictions === 0) return false;
    const key = hash(name);
    const evictedAt = this.young.get(key) ?? this.old.get(key);
    if (evictedAt === undefined) return false;
    this.young.delete(key);
    this.old.delete(key);
    return this.evictions - evictedAt < capacity;
  }
}

/** 30 bits, which V8 stores without allocating. */
const hash = (name: string) => crc32(name) >>> 2;
