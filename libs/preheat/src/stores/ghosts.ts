import { crc32 } from 'node:zlib';

/** Remembers keys that memory has lately let go or turned away, as small hashes: a collision only admits a key too readily. */
export class Ghosts {
  private young = new Map<number, number>();
  private old = new Map<number, number>();
  private added = 0;

  add(name: string, capacity: number): void {
    if (this.young.size >= capacity) [this.old, this.young] = [this.young, new Map<number, number>()];
    this.young.set(hash(name), ++this.added);
  }

  /** Whether the key is among the last `capacity` added. A key comes back on that claim only once. */
  take(name: string, capacity: number): boolean {
    if (this.added === 0) return false;
    const key = hash(name);
    const addedAt = this.young.get(key) ?? this.old.get(key);
    if (addedAt === undefined) return false;
    this.young.delete(key);
    this.old.delete(key);
    return this.added - addedAt < capacity;
  }
}

/** 30 bits, which V8 stores without allocating. */
const hash = (name: string) => crc32(name) >>> 2;
