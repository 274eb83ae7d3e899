import type { Change } from './change-log.js';
import { hasSeen, later, type Sighting, type Stamp } from './stamp.js';

const MAX_KEYS = 100_000;

/** When each key of one topic last changed, in bounded memory. */
export class Sightings {
  private readonly byKey = new Map<string, Sighting>();
  private ofEveryKey: Sighting | undefined;
  private ofAnyKey: Sighting | undefined;

  record(keys: readonly string[] | null, sighting: Sighting): void {
    this.ofAnyKey = later(this.ofAnyKey, sighting);
    if (keys === null) {
      this.ofEveryKey = this.ofAnyKey;
      return this.byKey.clear();
    }
    for (const key of keys) {
      const previous = this.byKey.get(key);
      // Deleting first keeps the map in order of last change.
      if (previous) this.byKey.delete(key);
      this.byKey.set(key, later(previous, sighting));
    }
    if (this.byKey.size > MAX_KEYS) this.forgetOldest();
  }

  /** Whether `key`, or with `null` any key, changed after the stamp. */
  since(stamp: Stamp, key: string | null): boolean {
    if (hasSeen(stamp, this.ofAnyKey)) return false;
    return key === null || !hasSeen(stamp, this.ofEveryKey) || !hasSeen(stamp, this.byKey.get(key));
  }

  /** What is forgotten counts as a change to every key: it may cost a load, never a stale read. */
  private forgetOldest(): void {
    for (const [key, sighting] of this.byKey) {
      if (this.byKey.size <= MAX_KEYS * 0.8) return;
      this.ofEveryKey = later(this.ofEveryKey, sighting);
      this.byKey.delete(key);
    }
  }
}

/** What this instance knows of one trigger's changes, or of one cache's explicit invalidations. */
export class Topic {
  changed = new Sightings();
  gone = new Sightings();
  /** False while the trigger is missing or disabled. */
  isReported = true;
  private readonly listeners: ((change: Change) => void)[] = [];

  constructor(readonly name: string) {}

  listen(listener: (change: Change) => void): void {
    this.listeners.push(listener);
  }

  record(change: Change, sighting: Sighting): void {
    this.changed.record(change.keys, sighting);
    if (change.gone) this.gone.record(change.keys, sighting);
    for (const listener of this.listeners) listener(change);
  }

  /** Nothing is known from before `floor`, so anything may have happened. */
  reset(floor: Sighting): void {
    this.changed = new Sightings();
    this.gone = new Sightings();
    this.record({ topic: this.name, keys: null, gone: true }, floor);
  }
}
