import { Injectable } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import { type Tally, warm, type WarmOptions } from '../cache/warm.js';
import { Bulkhead } from '../guards/bulkhead.js';
import { Clock } from '../time/clock.js';

export interface Pace extends WarmOptions {
  /** Default: as fast as the bulkhead allows. */
  readonly ratePerSecond?: number;
  readonly signal: AbortSignal;
  /** Keys that meet an outage are tried until they load, and this hears why. Without it they count as failed. */
  readonly onOutage?: (error: unknown) => void;
  /** Waits while the cache is switched off. Otherwise those keys are skipped, and not counted. */
  readonly waitsWhileOff?: boolean;
  /** Asked before each batch. True ends the run. */
  readonly isEnough?: () => boolean;
  /** Called when there is room for another batch, and none is left. */
  readonly onDrained?: () => void;
  /** Counted into as the run goes. */
  readonly tally?: Tally;
}

/** Small batches keep each interruption of live hits short. */
const BATCHES_PER_SECOND = 50;
/** Enough to keep Redis, Postgres and this process busy at once. */
const BATCHES_AT_ONCE = 6;
const YIELD_TO_LIVE_READS = 50;
const RETRY_AFTER = 500;

/** Feeds a list of keys to the read path at a steady pace. Every warm-up and refresh goes through it. */
@Injectable()
export class Pacer {
  constructor(
    private readonly bulkhead: Bulkhead,
    private readonly clock: Clock,
  ) {}

  async run(path: ReadPath, ids: readonly string[], pace: Pace): Promise<Tally> {
    const {
      ratePerSecond = Infinity,
      signal,
      onOutage,
      waitsWhileOff,
      isEnough,
      onDrained,
      tally = { warmed: 0, missing: 0, failed: 0 },
      ...options
    } = pace;
    const size = Math.min(Math.ceil(ratePerSecond / BATCHES_PER_SECOND), path.definition.batchSize);
    let planned = 0;
    let taken = 0;
    let nextBatchAt = this.clock.elapsed();

    const work = async () => {
      while (planned < ids.length && !signal.aborted && !isEnough?.()) {
        const count = Math.min(size, ids.length - planned);
        planned += count;
        // Time lost to a slow batch is not made up for in a burst.
        const startAt = Math.max(nextBatchAt, this.clock.elapsed());
        nextBatchAt = startAt + (count / ratePerSecond) * 1_000;
        const wait = Math.max(
          startAt - this.clock.elapsed(),
          this.bulkhead.liveReadsAreWaiting || path.filler.liveReadsAreWaiting ? YIELD_TO_LIVE_READS : 0,
        );
        if (wait > 0) await this.clock.sleep(wait, signal);

        // Taken only now, so that the keys go in order even if a later wait ends first.
        let batch = ids.slice(taken, (taken += size));
        while (batch.length > 0 && !signal.aborted) {
          if (waitsWhileOff && path.isOff) {
            await this.clock.sleep(RETRY_AFTER, signal);
            continue;
          }
          const { warmed, missing, failed, unreached, error } = await warm(path, batch, options);
          tally.warmed += warmed;
          tally.missing += missing;
          tally.failed += failed + (onOutage ? 0 : unreached.length);
          tally.error = error ?? tally.error;
          batch = onOutage ? unreached : [];
          if (batch.length === 0) break;
          onOutage?.(error);
          await this.clock.sleep(RETRY_AFTER, signal);
        }
      }
      onDrained?.();
    };
    await Promise.all(Array.from({ length: BATCHES_AT_ONCE }, work));
    return tally;
  }
}
