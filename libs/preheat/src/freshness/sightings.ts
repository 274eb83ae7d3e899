import type { ChangeMemory } from './change-memory.js';
import { ChangedKeys } from './changed-keys.js';
import type { Demand } from './demand.js';
import { hasSeen, later, type Sighting, type Stamp } from './stamp.js';

/** What has changed in one topic, and when. While no entry depends on its keys, that is one sighting. */
export class Sightings {
  normalize: ((key: string) => string) | undefined;
  /** Changes that are known to exist, and have yet to be recorded. */
  unread: Sighting | undefined;
  private keys: ChangedKeys | undefined;
  private ofEveryKey: Sighting | undefined;
  private ofAnyKey: Sighting | undefined;

  constructor(
    readonly demand: Demand,
    private readonly memory: ChangeMemory,
  ) {}

  get bytes(): number {
    return this.keys?.bytes ?? 0;
  }

  record(given: readonly string[] | null, sighting: Sighting): void {
    const latest = later(this.ofAnyKey, sighting);
    if (given && (this.demand.isNeeded || this.memory.keepsAllKeys)) {
      this.edit((keys) => {
        for (const key of given) keys.add(this.normalize?.(key) ?? key, sighting);
      });
    } else {
      this.clear();
      this.ofEveryKey = latest;
    }
    this.ofAnyKey = latest;
  }

  /** Whether `key`, or with `null` any key, changed after the stamp. */
  since(stamp: Stamp, key: string | null): boolean {
    if (!hasSeen(stamp, this.unread)) return true;
    if (hasSeen(stamp, this.ofAnyKey)) return false;
    if (key === null || !hasSeen(stamp, this.ofEveryKey)) return true;
    return this.keys?.changedSince(stamp, this.normalize?.(key) ?? key) ?? false;
  }

  clear(): void {
    const { bytes } = this;
    this.keys = this.ofEveryKey = this.ofAnyKey = undefined;
    this.memory.account(this, -bytes);
  }

  /** Frees some memory, at the cost of precision. */
  shrink(): void {
    this.edit((keys) => keys.shrink());
  }

  /** From now on, what was seen by this position counts as a change to every key. */
  forgetUpTo(position: number): void {
    this.edit((keys) => keys.forgetUpTo(position));
  }

  private edit(change: (keys: ChangedKeys) => void): void {
    const keys = (this.keys ??= new ChangedKeys());
    const before = keys.bytes;
    change(keys);
    if (keys.forgotten) this.ofEveryKey = later(this.ofEveryKey, keys.forgotten);
    if (keys.bytes === 0) this.keys = undefined;
    this.memory.account(this, keys.bytes - before);
  }
}
