/** Remembers keys that memory has lately let go or turned away, by their `quickHash`: a collision only admits a key too readily. */
export class Ghosts {
  private young = new Map<number, number>();
  private old = new Map<number, number>();
  private added = 0;

  add(key: number, capacity: number): void {
    if (this.young.size >= capacity) [this.old, this.young] = [this.young, new Map<number, number>()];
    this.young.set(key, ++this.added);
  }

  /** Whether the key is among the last `capacity` added. A key comes back on that claim only once. */
  take(key: number, capacity: number): boolean {
    if (this.added === 0) return false;
    const addedAt = this.young.get(key) ?? this.old.get(key);
    if (addedAt === undefined) return false;
    this.young.delete(key);
    this.old.delete(key);
    return this.added - addedAt < capacity;
  }
}
