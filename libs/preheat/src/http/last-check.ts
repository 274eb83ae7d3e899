import type { HitSource } from '../cache/answer.js';
import type { EntryReads } from '../cache/basis.js';
import type { Entry } from '../cache/entry.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Counted } from '../cache/read-counts.js';
import type { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import type { MemoryStore } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';
import type { Clock } from '../time/clock.js';

const RECALLS_PER_CHECK = 16;
/** Hot detection hears of recalls this much later, in one go. */
const REPORT_AFTER = 250;

/** Enough to find an entry again and to tell whether it has changed, without keeping it alive. */
export interface Part extends Counted {
  readonly serial: number;
  readonly cache: HitSource | undefined;
}

/** How many of a body's parts come from one cache. */
interface Share {
  readonly cache: HitSource;
  parts: number;
}

/** What the last look at all of a body's parts found. It is in the body's own object, to save a trip to RAM. */
export abstract class Checked extends Resident {
  abstract readonly parts: readonly Part[];
  shares: readonly Share[] | undefined = undefined;
  checkedAt: Stamp | undefined = undefined;
  /** A refresh can replace a value with no word from the feed. */
  replacements = 0;
  noDeadlineBefore = 0;
  /** Recalls since then, and those that hot detection has not heard of. */
  unchecked = 0;
  unreported = 0;
}

/**
 * Spares a recall the look at each of its parts, each of which is a trip to RAM. The last look holds for as long
 * as nothing has happened that could alter a verdict. Batches of 20 products are about 1.5 times as fast for it.
 */
export class LastChecks {
  private readonly unreported: Checked[] = [];
  private lastShares: readonly Share[] = [];

  constructor(
    private readonly memory: MemoryStore,
    private readonly entryReads: EntryReads,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {}

  /** Each part has just been found fresh, as these entries. */
  note(body: Checked, entries: readonly Entry[]): void {
    body.noDeadlineBefore = entries[0]?.noDeadlineBefore ?? 0;
    for (const entry of entries) {
      entry.partition?.use(entry, body.unchecked);
      body.noDeadlineBefore = Math.min(body.noDeadlineBefore, entry.noDeadlineBefore);
    }
    body.shares ??= this.sharesOf(body.parts);
    body.checkedAt = this.feed.stamp;
    body.replacements = this.memory.replacements;
    body.unchecked = 0;
  }

  /** If so, this counts a read of each part. */
  stillHolds(body: Checked): boolean {
    const { clock, entryReads } = this;
    const { shares, checkedAt, replacements, unchecked } = body;
    if (!shares || checkedAt !== this.feed.stamp || replacements !== this.memory.replacements) return false;
    // Whoever follows the reads must hear of each part.
    if (LoaderCall.current || entryReads.currentCollector() || entryReads.onRead) return false;
    const arrival = clock.elapsedAtMost();
    const isTimeUp = arrival + clock.offset + clock.margin >= body.noDeadlineBefore * 1_000;
    if (isTimeUp || unchecked >= RECALLS_PER_CHECK) return false;
    for (const { cache } of shares) if (!cache.allowsHits(arrival)) return false;

    for (const { cache, parts } of shares) cache.counts.memory += parts;
    body.unchecked++;
    if (body.unreported++ === 0 && this.unreported.push(body) === 1) clock.after(REPORT_AFTER, this.report);
    return true;
  }

  private readonly report = (): void => {
    for (const body of this.unreported.splice(0)) {
      for (const part of body.parts) part.cache?.observers.reads?.add(part, body.unreported);
      body.unreported = 0;
    }
  };

  /** Bodies of one kind get the same list, which then stays in the processor's cache. */
  private sharesOf(parts: readonly Part[]): readonly Share[] {
    const shares: Share[] = [];
    for (const { cache } of parts) {
      const share = shares.find((one) => one.cache === cache);
      if (share) share.parts++;
      else if (cache) shares.push({ cache, parts: 1 });
    }
    const last = this.lastShares;
    const isAsLast = ({ cache, parts: count }: Share, at: number) =>
      cache === last[at]?.cache && count === last[at].parts;
    return shares.length === last.length && shares.every(isAsLast) ? last : (this.lastShares = shares);
  }
}
