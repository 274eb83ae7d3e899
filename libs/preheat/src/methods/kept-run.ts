import { type Basis, JointBasis } from '../cache/basis.js';
import type { ContextReads } from '../context/context-reads.js';
import { READS_CONTEXT } from '../context/context-reads.js';
import { reportClosedNamespaces, watchingOtherContexts } from '../context/other-contexts.js';
import { MOST_VALUES } from '../dependencies/dependencies.js';
import { input, type Obstacle } from '../dependencies/obstacles.js';
import { tablesNamedIn } from '../dependencies/table-names.js';
import type { Storage } from '../postgres/load.js';
import { BYPASS } from '../queries/bypasses.js';
import type { Outcome } from '../queries/query-scope.js';
import { HiddenReads } from './hidden-reads.js';
import type { MethodRunner } from './method-runner.js';

const UNFINISHED = input('it returned before one of its statements had been answered.');

export const USES_CONTEXT: Obstacle = { kind: 'session', reason: READS_CONTEXT };

/** What a kept result rests on. */
export type Grounds = Exclude<Basis, { uncacheable: string }>;

interface Parts {
  readonly runner: MethodRunner;
  /** False for `policy: 'ttl'`, whose source may be anywhere. */
  readonly followsRows: boolean;
  /** Whether a result that no row outdates must name its tables. */
  readonly namesTables: boolean;
  /** Absent if the method is vouched for. */
  readonly context: ContextReads | undefined;
  readonly isInKey: (storage: Storage) => boolean;
}

/** One call of a method whose result may be kept. It changes nothing about the call, and notes what that reads. */
export class KeptRun {
  /** What its statements took of Postgres, or would have. */
  milliseconds = 0;
  obstacle: Obstacle | undefined;
  private readonly bases: (Basis | Promise<Basis>)[] = [];
  private readonly hidden = new HiddenReads();

  constructor(private readonly parts: Parts) {}

  async run(call: () => unknown): Promise<unknown> {
    const { runner, followsRows, context, isInKey } = this.parts;
    const scope = runner.newScope({
      onFinish: () => scope.unanswered > 0 && this.refuse(UNFINISHED),
      onOutcome: (outcome) => this.note(outcome),
      onBasis: followsRows ? (basis) => this.bases.push(basis) : undefined,
      onOwnPromise: followsRows ? HiddenReads.noteOwn : undefined,
      onContextRead: context?.listen(() => this.refuse(USES_CONTEXT), isInKey),
    });
    const stop = followsRows ? this.hidden.watch(scope) : undefined;
    const watched = () => {
      if (followsRows) reportClosedNamespaces();
      return watchingOtherContexts(call);
    };
    try {
      return await runner.limit(() => scope.run(context ? watched : call));
    } finally {
      stop?.();
    }
  }

  /** For a method that does not follow rows. */
  get names(): Grounds {
    return groundsOf(this.bases as Basis[]) as Grounds;
  }

  /** For one that does. Its statements' dependencies may still be being worked out. */
  async grounds(): Promise<Grounds | Obstacle> {
    const hidden = await this.hidden.obstacle();
    return hidden ?? groundsOf(await Promise.all(this.bases.map(async (basis) => basis)));
  }

  private note({ sql, obstacle, basis, milliseconds }: Outcome): void {
    const { followsRows, namesTables } = this.parts;
    this.milliseconds += milliseconds;
    this.hidden.hasRunSql = true;
    if (followsRows) {
      if (obstacle || !basis) this.refuse(obstacle ?? BYPASS.notAsked);
      else this.bases.push(basis);
    } else if (obstacle && (obstacle.kind === 'effect' || obstacle === BYPASS.inTransaction))
      this.refuse(obstacle);
    else if (namesTables && sql) this.bases.push({ dependencies: tablesNamedIn(sql) });
  }

  private refuse(obstacle: Obstacle): void {
    if (!this.obstacle || this.obstacle.kind === 'passing') this.obstacle = obstacle;
  }
}

function groundsOf(bases: readonly Basis[]): Grounds | Obstacle {
  const joint = new JointBasis(MOST_VALUES * 4);
  for (const basis of bases) joint.add(basis);
  const { basis } = joint;
  if ('dependencies' in basis) return basis;
  return Object.values(BYPASS).find(({ reason }) => reason === basis.uncacheable) ?? input(basis.uncacheable);
}
