import type { LoadSource } from '../guards/load-source.js';
import { currentLoad } from '../postgres/load-context.js';
import type { LoadObserver, Statement } from '../postgres/load.js';
import { type Basis, type Collector, JointBasis } from './basis.js';
import type { Definition } from './definition.js';
import type { Expiry } from './entry-maker.js';

/** Each entry of a batch lists all that the batch read of other caches. Past this, it depends on all their keys. */
const MOST_KEYS_READ = 100;
const NOTHING: Basis = { dependencies: [] };

/** Looks at the SQL of each load, to find what the result depends on. */
export abstract class LoadInspector {
  abstract begin(call: LoaderCall): Inspection | undefined;
  /** Unless the cache is vouched for, or sees to this itself. */
  abstract guardContext(definition: Definition): ContextGuard | undefined;
}

/** Notices a loader that reads its caller's context, such as the tenant, which a shared load finds empty. */
export interface ContextGuard {
  readonly isRead: boolean;
  /** Whether the running code has a value in a context that the loader reads. */
  needsOwnLoad(): boolean;
  /** Call it in a load. */
  watch<T>(load: () => Promise<T>): Promise<T>;
}

export interface Inspection extends LoadObserver {
  /** Called in the load's context once the loader has returned. It is told of no statement after that. */
  finish(): Basis | Promise<Basis>;
}

/** What a loader says of one key, besides its value. */
export interface KeyNotes {
  version?: string;
  expiries?: Expiry[];
  basis?: JointBasis;
  /** For each of the cache's joins, the rows that `dependsOn` named. Without them, any row counts. */
  readonly joinedRows: (string[] | undefined)[];
}

/** One call of a loader, for a batch of keys. It collects what their entries will depend on. */
export class LoaderCall implements LoadObserver, Collector {
  inspection: Inspection | undefined;
  private readonly byId = new Map<string, KeyNotes>();
  private readonly common: Basis[] = [];
  private entriesRead: JointBasis | undefined;
  private commonBasis: Basis | undefined;

  constructor(
    readonly definition: Definition,
    readonly source: LoadSource,
    readonly ids: readonly string[],
    /** How many loads wait for this one, each for the next. */
    readonly depth: number,
  ) {}

  /** The call that the running code is a part of. */
  static get current(): LoaderCall | undefined {
    const observer = currentLoad()?.observer;
    return observer instanceof LoaderCall ? observer : undefined;
  }

  onStatement(statement: Statement): void {
    this.inspection?.onStatement(statement);
  }

  /** Without an id, for every key of the batch. What is uncacheable answers those who asked before the load began. */
  add(basis: Basis, id?: string): void {
    this.commonBasis = undefined;
    if (id === undefined) this.common.push(basis);
    else (this.about(id).basis ??= new JointBasis()).add(basis);
  }

  /** The loader has read an entry of a cache. */
  addEntryRead(basis: Basis): void {
    // A ttl cache promises no more than its lifetime, whatever it is made of.
    if ('uncacheable' in basis && this.definition.policy === 'ttl') return;
    this.commonBasis = undefined;
    (this.entriesRead ??= new JointBasis(MOST_KEYS_READ)).add(basis);
  }

  about(id: string): KeyNotes {
    let notes = this.byId.get(id);
    if (!notes) this.byId.set(id, (notes = { joinedRows: [] }));
    return notes;
  }

  /** As `about`, only to read. Of most keys nothing is said. */
  saidOf(id: string): Readonly<KeyNotes> | undefined {
    return this.byId.get(id);
  }

  /** Whether `dependsOn` has narrowed the join at this index, for any key. */
  namedRowsOf(join: number): boolean {
    return [...this.byId.values()].some(({ joinedRows }) => joinedRows[join] !== undefined);
  }

  basisOf(id: string): Basis {
    const common = (this.commonBasis ??= joined([...this.common, this.entriesRead?.basis]));
    const said = this.saidOf(id);
    const { joins, triggered } = this.definition;
    if (!said?.basis && joins.length === 0) return common;
    const dependencies = joins
      .map((join, at) => ({ topic: join.name, values: said?.joinedRows[at] }))
      .filter(({ values }) => triggered.length > 0 && values?.length !== 0);
    return joined([common, { dependencies }, said?.basis?.basis]);
  }
}

function joined(bases: readonly (Basis | undefined)[]): Basis {
  const given = bases.filter((basis): basis is Basis => basis !== undefined && basis !== NOTHING);
  if (given.length <= 1) return given[0] ?? NOTHING;
  const joint = new JointBasis();
  for (const basis of given) joint.add(basis);
  return joint.basis;
}
