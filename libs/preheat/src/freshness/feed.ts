import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import { MemoryStore } from '../stores/memory.js';
import { Clock } from '../time/clock.js';
import { Backlog } from './backlog.js';
import { ChangeLog, type History, type LoggedChange, type Mark, type Poll } from './change-log.js';
import { ChangeMemory } from './change-memory.js';
import type { Dependency } from './dependency.js';
import { whenPostgresHasTime } from './patient-start.js';
import type { PendingPoll } from './pending-poll.js';
import { Poller } from './poller.js';
import { rebase } from './rebase.js';
import type { TriggeredTable } from './schema.js';
import { everythingIn, type Stamp } from './stamp.js';
import type { CoveredTable } from './table-log.js';
import { TablesInUse } from './tables-in-use.js';
import type { Topic } from './topic.js';
import { Topics, type Unreported } from './topics.js';
import { tableLabel, type Watch } from './watch.js';

const READ_ONLY =
  'The database is read-only, so the change log cannot be kept. Reads go to Postgres, uncached.';

/** `undefined` stands for every topic. */
type VoidListener = (topics: ReadonlySet<Topic> | undefined) => void;

/** Follows the change log, and tells what has changed since a stamp. */
@Injectable()
export class Feed extends Poller {
  /** As of the last poll. The object stays the same until a transaction finishes. */
  stamp: Stamp = { epoch: 0, position: 0, xmin: 0 };
  readonly counts = { polls: 0, changes: 0, restarts: 0 };

  private readonly inUse = new TablesInUse(() => this.noteSchemaChange());
  private readonly memory: ChangeMemory;
  private readonly topics: Topics;
  private readonly backlog: Backlog;
  private readonly voidListeners: VoidListener[] = [];
  private cursor: Poll | undefined;
  /** Set while one poll reads the log's history, so that those which overlap it do not. */
  private restarting: Promise<void> | undefined;
  private faults: ReadonlySet<string> = new Set();

  constructor(
    private readonly log: ChangeLog,
    settings: Settings,
    clock: Clock,
    store: MemoryStore,
  ) {
    super(settings, clock);
    this.memory = new ChangeMemory(store);
    this.topics = new Topics(this.inUse, this.memory);
    const events = { onChanges: this.count.bind(this), onRead: this.announceVoid.bind(this) };
    this.backlog = new Backlog(log, this.topics, events, this.stopping.signal);
  }

  /** Rises with any DDL that could change how a statement is read. Not with TRUNCATE or a temporary object. */
  get schemaVersion(): number {
    return this.topics.schemaVersion;
  }

  /** What the remembered changes take of the memory cap. */
  get bytes(): number {
    return this.memory.bytes;
  }

  /** Set while the caches run uncached because the log cannot be written. */
  get isReadOnly(): boolean {
    return this.cursor?.isReadOnly === true;
  }

  /** The watches whose table has no working trigger, each with the reason. */
  get unreported(): readonly Unreported[] {
    return this.isReadOnly ? [] : this.topics.unreported;
  }

  /** Its changes are remembered only if it was asked for before `start`. */
  topic(subject: Watch | string): Topic {
    return this.topics.get(subject);
  }

  /** By its quoted name, with the schema. `undefined` if a change to it could go unlogged. */
  table(id: string): CoveredTable | undefined {
    return this.topics.table(id);
  }

  /** Unlike `table`, this does not say that an entry is about to depend on it. */
  hasTrigger(id: string): boolean {
    return this.topics.find(id)?.isIntact === true;
  }

  /** The tables with our trigger that share their name with one in another schema. */
  get namesakes(): ReadonlySet<string> {
    return this.topics.namesakes;
  }

  changedSince(stamp: Stamp, dependency: Dependency): boolean {
    return stamp.epoch !== this.stamp.epoch || this.topics.since('changed', stamp, dependency);
  }

  goneSince(stamp: Stamp, dependency: Dependency): boolean {
    return stamp.epoch !== this.stamp.epoch || this.topics.since('gone', stamp, dependency);
  }

  /** Called when many entries need loading again: after a bulk change, TRUNCATE, DDL, or a restart of Postgres. */
  onVoid(listener: VoidListener): void {
    this.voidListeners.push(listener);
  }

  async start(watches: readonly Watch[], needsLog: boolean): Promise<void> {
    this.topics.watch(watches);
    await whenPostgresHasTime('answer the first poll of the change log', this.clock, async () => {
      await this.log.open(watches, needsLog);
      await this.startPolling();
    });
  }

  async stop(): Promise<void> {
    await this.stopPolling();
    await this.backlog.done;
    await this.log.close();
  }

  override isWorthWaitingFor(arrival: number): boolean {
    if (this.log.isInstalled) return super.isWorthWaitingFor(arrival);
    this.pace.stayAwake(arrival);
    return false;
  }

  /** One round of upkeep, after which no key is remembered that changed more than `longestLife` ago. */
  releaseMemory(longestLife: number): void {
    this.memory.release(this.clock.elapsed(), this.stamp.position, longestLife);
  }

  async tidyLog(signal?: AbortSignal): Promise<void> {
    while (this.cursor && this.failure === undefined && !signal?.aborted) {
      if (!(await this.log.tidy(this.cursor))) return;
    }
  }

  protected async advance({ startedAt, checksSchema }: PendingPoll): Promise<void> {
    for (;;) {
      const asked = this.cursor;
      const { ids } = this.inUse;
      const answer = await this.log.poll(asked, checksSchema, ids);
      if (answer.time !== undefined) this.clock.align(answer.time, startedAt);
      if (this.restarting) {
        await this.restarting;
        continue;
      }
      const poll = this.cursor === asked ? answer : rebase(answer, asked, this.cursor);
      if (!poll) continue;
      if (this.cursor && poll.changes !== 'lost') this.moveTo(poll);
      else await this.restartAt(poll);
      if (checksSchema) this.inUse.noteChecked(ids);
      return;
    }
  }

  private async restartAt(poll: Poll): Promise<void> {
    this.restarting = this.log.history(poll).then((history) => this.moveTo(poll, history));
    await this.restarting.finally(() => (this.restarting = undefined));
  }

  /** Never awaits: readers must see the topics and the stamp move together. */
  private moveTo(poll: Poll, history?: History): void {
    const previous = this.cursor;
    const outdated = this.topics.describe(poll.schema);
    let altered: Topic[] = [];
    if (history) this.replay(history);
    else if (previous) altered = this.apply(previous, poll, Array.isArray(poll.changes) ? poll.changes : []);
    if (!history && poll.changes.length > 0) this.pace.stayAwake(this.clock.elapsed());
    if (previous && poll.changes === 'too many') this.backlog.add(previous, poll);
    // With no log to read, nothing shows whether a transaction has finished.
    if (history || poll.isReadOnly || poll.position !== this.stamp.position) {
      this.stamp = { epoch: poll.epoch, position: poll.position, xmin: poll.xmin };
    }
    if (poll.schema !== previous?.schema) this.warnOfTriggerFaults(poll, outdated);
    this.cursor = poll;
    this.counts.polls++;
    if (history && previous) this.announceRestart();
    if (altered.length > 0) this.announceVoid(new Set(altered));
  }

  private replay({ start, steps }: History): void {
    this.backlog.forget();
    this.memory.startOver();
    for (const topic of this.topics.all) topic.reset(everythingIn(start));
    steps.forEach(({ mark, changes }, index) => this.apply(steps[index - 1]?.mark ?? start, mark, changes));
  }

  private apply(from: Mark, to: Mark, changes: readonly LoggedChange[]): Topic[] {
    this.count(changes);
    return this.topics.apply(from, to, changes);
  }

  private count(changes: readonly LoggedChange[]): void {
    for (const { keys } of changes) this.counts.changes += keys?.length ?? 1;
  }

  /** Logs each fault once. A trigger that is missing at boot fails the start instead. */
  private warnOfTriggerFaults({ isReadOnly }: Poll, outdated: readonly TriggeredTable[]): void {
    const missing = (this.cursor ? this.topics.unreported : []).map(
      ({ fault }) => `${fault} Its caches read from Postgres until the triggers are installed again.`,
    );
    const faults = new Set(isReadOnly ? [READ_ONLY] : missing);
    for (const fault of faults) if (!this.faults.has(fault)) this.logger.warn(fault);
    this.faults = faults;
    for (const table of outdated) {
      this.logger.warn(
        `The trigger on ${tableLabel(table)} was made for other columns or watches. Its caches stay fresh, ` +
          'but reload more than they need to until the triggers are installed again.',
      );
    }
  }

  private announceRestart(): void {
    this.counts.restarts++;
    this.pace.noteRestart();
    this.logger.warn(
      'Postgres was restarted or replaced, or this instance fell far behind. Warming up again.',
    );
    this.announceVoid(undefined);
  }

  private announceVoid(topics: ReadonlySet<Topic> | undefined): void {
    for (const listener of this.voidListeners) listener(topics);
  }
}
