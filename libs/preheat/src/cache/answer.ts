import type { ReadCounts } from './read-counts.js';
import type { ReadyBody } from './ready-body.js';

/** Where an answer came from. Only a `stale` one may be more than `maxStaleness` behind. */
export type Source = 'memory' | 'redis' | 'database' | 'stale';

export interface Content {
  /** Differs between any two values. A reload that finds the same value keeps it. */
  readonly serial: number;
  readonly body: ReadyBody | undefined;
  readonly value: unknown;
  readonly json?: Buffer | undefined;
}

/** What the `Composer` needs of the cache that an answer came from. */
export interface HitSource {
  readonly counts: { memory: number };
  readonly observers: { readonly reads?: ReadCounts };
  allowsHits(arrival: number): boolean;
  find(id: string): Content | undefined;
  findStale(id: string): Content | undefined;
  countHit(content: Content, source: 'memory' | 'stale'): void;
}

export class Answer<V> {
  constructor(
    readonly source: Source,
    readonly content: Content,
    /** Where the content can be looked up again, if it is an entry. */
    readonly cache?: HitSource,
  ) {}

  /** The value as JSON bytes, or `undefined` if the key does not exist. */
  get body(): ReadyBody | undefined {
    return this.content.body;
  }

  /** A look at the bytes of `body` that makes and keeps nothing, as for `afterWarmup`. Do not hold on to it. */
  get json(): Buffer | undefined {
    return this.content.json ?? this.body?.bytes;
  }

  /** Read-only, or `undefined` if the key does not exist. */
  get value(): V | undefined {
    return this.content.value as V | undefined;
  }
}

export const KNOWN_ABSENT = new Answer<never>('memory', { serial: 0, body: undefined, value: undefined });
