import type { Dependency } from '../freshness/dependency.js';
import type { LoadSource } from '../guards/load-source.js';
import { untraced } from '../postgres/awaits.js';
import { currentLoad } from '../postgres/load-context.js';
import type { LoadObserver, Statement } from '../postgres/load.js';
import type { Definition } from './definition.js';
import type { CacheRead, Entry, Notes } from './entry.js';
import type { EncodedNotes } from './record.js';

/** Each entry of a batch lists all that the batch read of other caches. Past this, it depends on all their keys. */
const MOST_CACHE_READS = 100;

const NO_NOTES: EncodedNotes = { bytes: Buffer.from('[[]]'), hasDependencies: false };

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
  /** Called in the load's context once the loader has returned. It may still add to the call. */
  finish(): Promise<void> | void;
}

/** The time at which a value ends, and the value that follows it, if the loader knows one. */
export interface Expiry {
  readonly time: number;
  readonly next: unknown;
}

/** What a loader says of one key, besides its value. */
export class KeyNotes {
  version: string | undefined = undefined;
  expiries: Expiry[] | undefined = undefined;
  dependencies: Dependency[] | undefined = undefined;
  isKept = true;

  constructor(readonly links: (string[] | null)[]) {}
}

/** One call of a loader, for a batch of keys. It collects what their entries will depend on. */
export class LoaderCall implements LoadObserver {
  inspection: Inspection | undefined;
  /** When every entry of the batch ends. */
  expiresAt = Infinity;
  /** Whether the loader has read a cache. */
  readsCaches = false;
  private isKept = true;
  private readonly byId = new Map<string, KeyNotes>();
  private readonly nothingSaid: KeyNotes;
  private commonNotes: EncodedNotes | undefined = undefined;
  private readonly dependencies = new Set<Dependency>();
  private readonly cacheReads = new Map<string, CacheRead>();
  /** The caches of which too many keys were read to list them. */
  private readonly wholeCaches = new Set<string>();

  constructor(
    readonly definition: Definition,
    readonly source: LoadSource,
    readonly ids: readonly string[],
    /** How many loads wait for this one, each for the next. */
    readonly depth: number,
  ) {
    this.nothingSaid = new KeyNotes(definition.joins.map(() => null));
  }

  /** The call that the running code is a part of. */
  static get current(): LoaderCall | undefined {
    const observer = currentLoad()?.observer;
    return observer instanceof LoaderCall ? observer : undefined;
  }

  onStatement(statement: Statement): void {
    this.inspection?.onStatement(statement);
  }

  /** Without an id, for every key of the batch. */
  dependOn(dependencies: readonly Dependency[], id?: string): void {
    if (id !== undefined) (this.about(id).dependencies ??= []).push(...dependencies);
    else for (const dependency of dependencies) this.dependencies.add(dependency);
  }

  /** The result answers those who asked before the load began, and is then dropped. */
  doNotKeep(id?: string): void {
    if (id === undefined) this.isKept = false;
    else this.about(id).isKept = false;
  }

  expireAt(time: number): void {
    this.expiresAt = Math.min(this.expiresAt, time);
  }

  /** The loader has read `id` from a cache. No entry means that the key is known to have no row. */
  noteCacheRead(namespace: string, id: string, entry: Entry | undefined, isTracked: boolean): void {
    this.readsCaches = true;
    // A ttl cache promises no more than its lifetime, whatever it is made of.
    if (this.definition.policy !== 'ttl' && (!isTracked || entry?.isKept === false)) this.doNotKeep();
    this.addCacheRead([namespace, id, entry?.links ?? []]);
    if (!entry) return;
    // `get` hands this promise to every caller, and it is no hidden read.
    void untraced(() => entry.sharedValue);
    this.expireAt(Math.min(entry.endsAt, entry.expiresAt));
    this.dependOn(entry.dependencies);
    for (const read of entry.cacheReads) this.addCacheRead(read);
  }

  about(id: string): KeyNotes {
    let notes = this.byId.get(id);
    if (!notes) this.byId.set(id, (notes = new KeyNotes([...this.nothingSaid.links])));
    return notes;
  }

  /** As `about`, only to read. Of most keys nothing is said. */
  saidOf(id: string): Readonly<KeyNotes> {
    return this.byId.get(id) ?? this.nothingSaid;
  }

  keeps(id: string): boolean {
    return this.isKept && this.saidOf(id).isKept;
  }

  /** Those of an entry, as its record has them. */
  encodeNotes(id: string): EncodedNotes {
    const said = this.saidOf(id);
    if (said === this.nothingSaid && this.commonNotes) return this.commonNotes;
    const notes = this.notesOf(said);
    if (notes.length === 1 && said.links.length === 0) return NO_NOTES;
    const encoded = { bytes: Buffer.from(JSON.stringify(notes)), hasDependencies: notes[2] !== undefined };
    return said === this.nothingSaid ? (this.commonNotes = encoded) : encoded;
  }

  private notesOf({ links, version, dependencies }: Readonly<KeyNotes>): Notes {
    if (!dependencies && this.dependencies.size === 0 && !this.readsCaches)
      return version === undefined ? [links] : [links, version];
    const wholeCaches = [...this.wholeCaches].map((namespace): CacheRead => [namespace, null, []]);
    const cacheReads = [...this.cacheReads.values(), ...wholeCaches];
    return [links, version, [...this.dependencies, ...(dependencies ?? [])], cacheReads];
  }

  private addCacheRead(read: CacheRead): void {
    const [namespace, id] = read;
    if (this.wholeCaches.has(namespace)) return;
    if (id !== null && this.cacheReads.size < MOST_CACHE_READS)
      return void this.cacheReads.set(JSON.stringify(read), read);
    this.wholeCaches.add(namespace);
    for (const [name, [other]] of this.cacheReads) if (other === namespace) this.cacheReads.delete(name);
  }
}
