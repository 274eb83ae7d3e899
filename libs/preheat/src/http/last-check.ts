import type { HitSource } from '../cache/answer.js';
import type { EntryReads } from '../cache/basis.js';
import type { Entry } from '../cache/entry.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { MemoryStore } from '../stores/memory.js';
import type { Clock } from '../time/clock.js';
import type { Composition } from './composition.js';

const RECALLS_PER_CHECK = 16;
/** Hot detection hears of recalls this much later, in one go. */
const REPORT_AFTER = 250;
/** Fewer parts are as quickly looked at. */
const FEWEST_PARTS = 8;

/** What one look at all the parts of a composition found. */
interface Check {
  readonly stamp: Stamp;
  /** A refresh can replace a value with no word from the feed. */
  readonly replacements: number;
  /** The part whose first time limit comes soonest tells this. */
  readonly noDeadlineBefore: number;
  readonly partsByCache: readonly { readonly cache: HitSource; parts: number }[];
  recalls: number;
}

/**
 * Spares the recall of a list a look at each of its parts, each of which is a trip to RAM. The last look holds for
 * as long as nothing has happened that could alter a verdict. Recurring batches of 20 are 1.5 times as fast for it.
 */
export class LastChecks {
  private readonly checks = new WeakMap<Composition, Check>();
  private readonly unreported = new Map<Composition, number>();

  constructor(
    private readonly memory: MemoryStore,
    private readonly entryReads: EntryReads,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** Each part has just been found fresh, as these entries. */
  note(composition: Composition, entries: readonly Entry[]): void {
    if (entries.length < FEWEST_PARTS || !composition.isWhole) return;
    const recalls = this.checks.get(composition)?.recalls ?? 0;
    const partsByCache: Check['partsByCache'][number][] = [];
    let noDeadlineBefore = Infinity;
    composition.parts.forEach(({ cache }, at) => {
      const entry = entries[at] as Entry;
      entry.partition?.use(entry, recalls);
      noDeadlineBefore = Math.min(noDeadlineBefore, entry.noDeadlineBefore);
      const share = partsByCache.find((one) => one.cache === cache);
      if (share) share.parts++;
      else if (cache) partsByCache.push({ cache, parts: 1 });
    });
    const { stamp } = this.feed;
    const { replacements } = this.memory;
    this.checks.set(composition, { stamp, replacements, noDeadlineBefore, partsByCache, recalls: 0 });
  }

  /** If so, this counts a read of each part. */
  stillHolds(composition: Composition): boolean {
    const { clock, entryReads } = this;
    const check = composition.parts.length < FEWEST_PARTS ? undefined : this.checks.get(composition);
    if (check?.stamp !== this.feed.stamp || check.replacements !== this.memory.replacements) return false;
    // Whoever follows the reads must hear of each part.
    if (LoaderCall.current || entryReads.currentCollector() || entryReads.onRead) return false;
    const arrival = clock.elapsedAtMost();
    const isTimeUp = arrival + clock.offset + clock.margin >= check.noDeadlineBefore * 1_000;
    if (isTimeUp || check.recalls >= RECALLS_PER_CHECK) return false;
    if (!check.partsByCache.every(({ cache }) => cache.allowsHits(arrival))) return false;

    for (const { cache, parts } of check.partsByCache) cache.counts.memory += parts;
    check.recalls++;
    if (this.unreported.size === 0) clock.after(REPORT_AFTER, () => this.report());
    this.unreported.set(composition, (this.unreported.get(composition) ?? 0) + 1);
    return true;
  }

  private report(): void {
    for (const [{ parts }, recalls] of this.unreported)
      for (const part of parts) part.cache?.observers.reads?.add(part, recalls);
    this.unreported.clear();
  }
}
