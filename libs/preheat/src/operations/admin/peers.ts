import type { Instance, LostInstance, Report } from './fleet-board.js';

/** An instance that has not reported for this long is taken to be lost. */
const LOST_AFTER = 5_000;
export const LOSS_REMEMBERED = 300_000;

/**
 * The latest report of each other instance. Every instance keeps its own copy, since a Redis that
 * restarts empty would otherwise take the news of a loss with it.
 */
export class Peers {
  private readonly reports = new Map<string, Report>();
  private readonly lost = new Set<string>();
  /** Since when Redis has answered without a break. Silence from before then may have been Redis's fault. */
  private listeningSince = -Infinity;
  private isInterrupted = false;

  /** Gives the reports of lost instances that Redis no longer has. */
  hear(reports: readonly Report[], now: number): Report[] {
    if (this.isInterrupted) this.listeningSince = now;
    this.isInterrupted = false;
    for (const report of reports) {
      if (report.reportedAt >= (this.reports.get(report.id)?.reportedAt ?? 0))
        this.reports.set(report.id, report);
    }
    const forgotten: Report[] = [];
    for (const [id, report] of this.reports) {
      const silentFor = now - report.reportedAt;
      if (report.hasShutDown || silentFor <= LOST_AFTER) this.lost.delete(id);
      else if (now - this.listeningSince > LOST_AFTER) this.lost.add(id);
      if (silentFor > LOSS_REMEMBERED) this.forget(id);
      else if (this.lost.has(id) && !reports.some((one) => one.id === id)) forgotten.push(report);
    }
    return forgotten;
  }

  noteInterruption(): void {
    this.isInterrupted = true;
  }

  /** None while Redis is out of reach, when nothing is known of them. */
  get running(): Instance[] {
    return [...this.reports.values()].flatMap(({ reportedAt: _reportedAt, hasShutDown, ...instance }) =>
      this.isInterrupted || hasShutDown || this.lost.has(instance.id) ? [] : instance,
    );
  }

  lostAt(now: number): LostInstance[] {
    return [...this.reports.values()]
      .filter(({ id }) => this.lost.has(id))
      .map(({ name, reportedAt }) => ({ name, silentFor: Math.round(now - reportedAt) }))
      .filter(({ silentFor }) => silentFor <= LOSS_REMEMBERED);
  }

  private forget(id: string): void {
    this.reports.delete(id);
    this.lost.delete(id);
  }
}
