import { UnavailableError } from '../errors.js';
import type { Feed } from '../freshness/feed.js';
import type { Switch } from '../freshness/switches.js';
import type { Settings } from '../settings.js';
import type { Clock } from '../time/clock.js';
import { withDeadline } from '../time/deadline.js';
import type { Filler, FillOptions } from './fill.js';
import type { Judge } from './judge.js';
import { Failure, type Outcome } from './outcome.js';
import type { StaleAnswers } from './stale-answers.js';

/** One call of `read`. */
export interface Read {
  readonly ids: readonly string[];
  /** On the elapsed clock. */
  readonly arrival: number;
  readonly takesStale: boolean;
  readonly options: FillOptions;
}

export interface PolicyParts {
  readonly filler: Filler;
  readonly judge: Judge;
  readonly stale: StaleAnswers;
  readonly switch: Switch;
  readonly feed: Feed;
  readonly settings: Settings;
  readonly clock: Clock;
}

/** What a read must wait for, and which entries will then do. */
export abstract class ReadPolicy {
  /** Whether a reader may be given an answer that is marked stale. */
  readonly servesStale: boolean = true;
  /** Whether an entry's dependencies and expiry tell when it ends, so that other values can be built on it. */
  readonly isTracked: boolean = true;

  constructor(protected readonly parts: PolicyParts) {}

  /** Whether what is fresh as of the last poll will do for a read that arrives then. */
  abstract allowsHits(arrival: number): boolean;

  /** Waits for whatever `allowsHits` found lacking, and then fills. */
  protected abstract waitAndFill(read: Read): Promise<Outcome[]>;

  /** Where `allowsHits` says no: whether to answer from memory all the same, marked stale. */
  get prefersStale(): boolean {
    return false;
  }

  /** An outcome for each id. Never rejects. */
  read(read: Read): Promise<Outcome[]> {
    return this.allowsHits(read.arrival) ? this.fill(read.ids, read.options) : this.waitAndFill(read);
  }

  /** A cache that is switched off, or lacks a trigger, goes straight to its loader. */
  protected fill(ids: readonly string[], options: FillOptions): Promise<Outcome[]> {
    const { filler, judge } = this.parts;
    const isTrusted = !this.parts.switch.isOff && judge.areChangesReported;
    return filler.fill(ids, isTrusted ? options : loadOnly(options)).done;
  }
}

const loadOnly = (options: FillOptions): FillOptions => ({ ...options, mustLoad: true, shortCut: undefined });

/** `policy: 'event'`: an entry holds until the feed tells of a change, and the feed must be current. */
export class EventPolicy extends ReadPolicy {
  allowsHits(arrival: number): boolean {
    return this.parts.feed.isCurrent(arrival);
  }

  override get prefersStale(): boolean {
    return this.parts.feed.isSlowOrDown;
  }

  protected async waitAndFill(read: Read): Promise<Outcome[]> {
    const loadsBefore = this.parts.filler.loads;
    if (await this.parts.feed.becomeCurrent(read.takesStale)) return this.fill(read.ids, read.options);
    return this.fillWithoutFeed({ ...read, options: { ...read.options, loadsBefore } });
  }

  /** Only a load of our own can be known to be fresh. If Postgres is down too, a reader should hear that soon. */
  private async fillWithoutFeed({ ids, options, takesStale }: Read): Promise<Outcome[]> {
    const { filler, stale, settings, clock } = this.parts;
    const shortCut = takesStale ? (id: string) => stale.ifUsable(id) : undefined;
    const fill = filler.fill(ids, { ...loadOnly(options), shortCut });
    if (fill.missing === 0) return fill.outcomes;
    const giveUp = () => new UnavailableError('Postgres is out of reach.');
    await withDeadline(clock, settings.database.timeout / 4, fill.done, giveUp).catch((error: unknown) =>
      ids.forEach((_, index) => fill.set(index, new Failure(error))),
    );
    return fill.outcomes;
  }
}

/** `maxStaleness: 0`: each read waits for a poll that begins after it, or else loads. */
export class ExactPolicy extends ReadPolicy {
  override readonly servesStale = false;

  allowsHits(): boolean {
    return false;
  }

  protected async waitAndFill({ ids, options }: Read): Promise<Outcome[]> {
    return this.fill(ids, (await this.parts.feed.pollFromNow()) ? options : loadOnly(options));
  }
}

/** `policy: 'ttl'`: an entry holds for its life. The feed only brings invalidations, so a read can do without it. */
export class TtlPolicy extends ReadPolicy {
  allowsHits(arrival: number): boolean {
    return !this.parts.feed.isWorthWaitingFor(arrival);
  }

  protected async waitAndFill({ ids, options }: Read): Promise<Outcome[]> {
    await this.parts.feed.waitBriefly();
    return this.fill(ids, options);
  }
}
