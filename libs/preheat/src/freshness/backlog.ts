import type { ChangeLog, LoggedChange, Poll } from './change-log.js';
import { everythingIn } from './stamp.js';
import type { Topic } from './topic.js';
import { type Topics, voidAll } from './topics.js';

interface Gap {
  readonly from: Poll;
  readonly to: Poll;
  /** The topics that have changes in it. Until that is known, any topic may have some. */
  topics?: ReadonlySet<Topic>;
}

export interface BacklogEvents {
  onChanges(changes: readonly LoggedChange[]): void;
  onRead(topics: ReadonlySet<Topic>): void;
}

/**
 * The changes that were too many for one poll, as when a job updates 100,000 rows.
 *
 * To read them at once would hold every hit up. So the feed goes on polling, and they are read in the background.
 * Meanwhile, the older entries that count as changed narrow in two steps:
 *
 *     all of them → those of the changed tables → those of the changed rows
 *
 * Nothing is dropped, so an entry whose rows turn out to be unchanged is valid again.
 */
export class Backlog {
  private gaps: Gap[] = [];
  private reading: Promise<void> = Promise.resolve();

  constructor(
    private readonly log: ChangeLog,
    private readonly topics: Topics,
    private readonly events: BacklogEvents,
    private readonly signal: AbortSignal,
  ) {}

  /** Resolves once all that has been added so far is read. */
  get done(): Promise<void> {
    return this.reading;
  }

  add(from: Poll, to: Poll): void {
    const gap = { from, to };
    this.gaps.push(gap);
    this.markUnread();
    this.reading = this.reading.then(() => this.read(gap));
  }

  /** Drops what is unread. For when the feed starts over, and reads the log's history instead. */
  forget(): void {
    this.gaps = [];
    this.markUnread();
  }

  private async read(gap: Gap): Promise<void> {
    const { topics, events, signal } = this;
    const isWanted = () => this.gaps.includes(gap) && !signal.aborted;
    if (!isWanted()) return;
    try {
      await this.log.readBacklog(gap.from, gap.to, {
        signal,
        expect: (names) => {
          gap.topics = new Set(names.flatMap((name) => topics.fedBy(name)));
          this.markUnread();
        },
        take: (changes) => {
          if (!isWanted()) return;
          events.onChanges(changes);
          topics.record(changes, gap.to.position);
        },
      });
    } catch {
      // The feed reports outages. All that matters here is that these changes will never be known.
      if (isWanted()) voidAll(gap.topics ?? topics.all, everythingIn(gap.to));
    }
    if (!isWanted()) return;
    this.gaps = this.gaps.filter((other) => other !== gap);
    this.markUnread();
    events.onRead(gap.topics ?? new Set(topics.all));
  }

  private markUnread(): void {
    for (const topic of this.topics.all) {
      const latest = this.gaps.findLast(({ topics }) => topics?.has(topic) ?? true);
      topic.expect(latest && everythingIn(latest.to));
    }
  }
}
