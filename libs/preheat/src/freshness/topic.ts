import type { Change } from './change-log.js';
import type { ChangeMemory } from './change-memory.js';
import { Demand } from './demand.js';
import { Sightings } from './sightings.js';
import type { Sighting } from './stamp.js';

/** What this instance knows of the changes to one watch or one column, or of one cache's explicit invalidations. */
export class Topic {
  readonly demand: Demand;
  readonly changed: Sightings;
  readonly gone: Sightings;
  /** False while the trigger is missing or disabled. */
  isReported = true;
  /** The columns that a watch's keys are read from. Without them, any change counts for every key. */
  keyColumns: readonly string[] | undefined;
  private readonly listeners: ((change: Change) => void)[] = [];

  constructor(
    readonly name: string,
    memory: ChangeMemory,
    { isDeclared = false } = {},
  ) {
    this.demand = new Demand(isDeclared);
    this.changed = new Sightings(this.demand, memory);
    this.gone = new Sightings(this.demand, memory);
  }

  /** Whether some changes have been committed that are still being read. */
  get isBehind(): boolean {
    return this.changed.unread !== undefined;
  }

  /** The one spelling of all the keys that Postgres takes for the same. */
  normalize(key: string): string {
    return this.changed.normalize?.(key) ?? key;
  }

  readKeysFrom(
    columns: readonly string[] | undefined,
    normalize: ((key: string) => string) | undefined,
  ): void {
    this.keyColumns = columns;
    this.changed.normalize = this.gone.normalize = normalize;
  }

  /** Counts every key as changed and gone at `unread`, until it is called again with `undefined`. */
  expect(unread: Sighting | undefined): void {
    this.changed.unread = this.gone.unread = unread;
  }

  listen(listener: (change: Change) => void): void {
    this.listeners.push(listener);
  }

  record(keys: readonly string[] | null, gone: boolean, sighting: Sighting): void {
    if (keys?.length === 0) return;
    this.demand.noteNews();
    this.changed.record(keys, sighting);
    if (gone) this.gone.record(keys, sighting);
    for (const listener of this.listeners) listener({ topic: this.name, keys, gone });
  }

  /** Nothing is known from before `floor`, so anything may have happened. */
  reset(floor: Sighting): void {
    this.changed.clear();
    this.gone.clear();
    this.record(null, true, floor);
  }
}
