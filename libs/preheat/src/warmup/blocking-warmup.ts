import { Injectable, Logger } from '@nestjs/common';
import type { ReadPath } from '../cache/read-path.js';
import { messageOf } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { countHeld, type Progress, Readiness } from './readiness.js';
import { CacheRegistry } from '../nest/cache-registry.js';
import { Schedule } from '../nest/schedule.js';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { Pacer } from './pacer.js';
import { Ranking } from './ranking.js';

const RETRY_AFTER = 1_000;
/** The rest of memory is left for what entries derive when they are read. */
const WORKING_SET_SHARE = 0.75;

type Step = (signal: AbortSignal) => Promise<void>;

/** Holds readiness back until the hot set is in memory. The port is open meanwhile, for the liveness probe. */
@Injectable()
export class BlockingWarmup {
  private readonly logger = new Logger('Preheat');
  private readonly extraSteps: Step[] = [];

  constructor(
    private readonly registry: CacheRegistry,
    private readonly ranking: Ranking,
    private readonly pacer: Pacer,
    private readonly readiness: Readiness,
    private readonly feed: Feed,
    private readonly schedule: Schedule,
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** More work to finish before readiness. It is tried again if it rejects. Call this before bootstrap. */
  include(step: Step): void {
    this.extraSteps.push(step);
  }

  start(): void {
    void this.schedule.run('blocking warm-up', (signal) => this.run(signal));
  }

  private async run(signal: AbortSignal): Promise<void> {
    const startedAt = this.clock.elapsed();
    const finished = new AbortController();
    const timeLimit = this.enforceTimeLimit(AbortSignal.any([signal, finished.signal]));
    const steps = this.registry.paths.map((path) => (stop: AbortSignal) => this.warm(path, stop));

    await Promise.all([...steps, ...this.extraSteps].map((step) => this.persist(step, signal)));
    finished.abort();
    await timeLimit;
    if (signal.aborted) return;
    this.readiness.end('warm');
    this.logger.log(`Warm after ${Math.round(this.clock.elapsed() - startedAt)} ms.`);
  }

  private async warm(path: ReadPath, signal: AbortSignal): Promise<void> {
    const { blocking, workingSet } = path.definition.warmup;
    if (blocking === 0) return;
    const ids = await this.ranking.top(path, blocking);
    const warmth = this.readiness.of(path.name);
    const tally: Progress = (warmth.blocking = { total: ids.length, warmed: 0, missing: 0, failed: 0 });
    const { failed, error } = await this.pacer.run(path, ids, {
      isHot: true,
      signal,
      tally,
      onOutage: (cause) => this.explain(cause),
    });
    // A few bad rows must not keep an instance out of service, but a loader that is broken should.
    if (failed > ids.length / 2) throw error;
    if (failed > 0)
      this.logger.warn(`${failed} hot keys of cache "${path.name}" failed to load: ${messageOf(error)}`);
    tally.held = await countHeld(path, ids);
    if (workingSet) await this.warmWorkingSet(path, workingSet, signal);
    warmth.coverage = await this.ranking.coverage(path);
  }

  /** It only spares the first requests some misses, so no fault in it keeps the instance from turning ready. */
  private async warmWorkingSet(path: ReadPath, timeLimit: number, stopping: AbortSignal): Promise<void> {
    const { store } = path.memory;
    const ended = new AbortController();
    const signal = AbortSignal.any([stopping, ended.signal]);
    const isEnough = () => store.bytes > store.capacity * WORKING_SET_SHARE;
    const warm = async () =>
      this.pacer.run(path, await this.ranking.workingSet(path), { isHot: true, signal, isEnough });
    await Promise.race([warm().catch(() => {}), this.clock.sleep(timeLimit, signal)]);
    ended.abort();
  }

  private async persist(step: Step, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        return await step(signal);
      } catch (error) {
        this.explain(error);
        await this.clock.sleep(RETRY_AFTER, signal);
      }
    }
  }

  /** A cold instance that can load is better than none. One that cannot has nothing to offer. */
  private async enforceTimeLimit(signal: AbortSignal): Promise<void> {
    await this.clock.sleep(this.settings.warmup.timeLimit, signal);
    while (this.feed.failure !== undefined && !signal.aborted) await this.clock.sleep(RETRY_AFTER, signal);
    if (signal.aborted) return;
    this.logger.warn('The warm-up passed its time limit. Ready, but degraded until it ends.');
    this.readiness.end('timed out');
  }

  private explain(error: unknown): void {
    const reason = messageOf(error);
    if (reason !== this.readiness.failure)
      this.logger.warn(`The warm-up failed, and will be tried again: ${reason}`);
    this.readiness.failure = reason;
  }
}
