import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import type { Tally } from '../cache/warm.js';
import { inTurns } from '../time/in-turns.js';

export interface Progress extends Tally {
  total: number;
  /** How many of the warmed keys were still in memory at the end. Fewer than `warmed` did not all fit. */
  held?: number;
}

export interface CacheWarmth {
  blocking?: Progress;
  background?: Progress;
  /** The share of recent reads that the warmed keys would have served. Unknown until traffic has been seen. */
  coverage?: number;
}

export async function countHeld({ memory }: ReadPath, ids: readonly string[]): Promise<number> {
  let held = 0;
  await inTurns(ids, (id) => memory.has(id) && !memory.get(id)?.isAbsent && held++);
  return held;
}

/** Leaves the error out, which may quote a row. */
export function countsOf({ total, warmed, missing, failed }: Progress) {
  return { total, warmed, missing, failed };
}

/** How far the warm-ups have come. They write it; the health indicator and the status read it. */
@Injectable()
export class Readiness {
  /** `timed out` is ready, but with a hot set that is not all in memory. */
  state: 'warming' | 'warm' | 'timed out' = 'warming';
  /** Why the last attempt at the blocking warm-up failed. It can name a host or a user, or quote a row. */
  failure: string | undefined;
  readonly caches: Record<string, CacheWarmth> = {};
  private resolveReady!: () => void;
  /** Resolves when the blocking warm-up has ended, in time or not. */
  readonly whenReady = new Promise<void>((resolve) => (this.resolveReady = resolve));

  get isReady(): boolean {
    return this.state !== 'warming';
  }

  of(cacheName: string): CacheWarmth {
    return (this.caches[cacheName] ??= {});
  }

  end(state: 'warm' | 'timed out'): void {
    this.state = state;
    if (state === 'warm') this.failure = undefined;
    this.resolveReady();
  }

  /** For the public probe. */
  report(): Record<string, object> {
    const counts = (progress?: Progress) => progress && countsOf(progress);
    return Object.fromEntries(
      Object.entries(this.caches).map(([name, { blocking, background, coverage }]) => [
        name,
        { blocking: counts(blocking), background: counts(background), coverage: coverage ?? null },
      ]),
    );
  }
}
