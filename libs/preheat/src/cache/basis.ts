import { Injectable } from '@nestjs/common';
import type { Dependency } from '../freshness/dependency.js';

/** What a value was built from, or why that cannot be known. The reason completes "It runs uncached, because". */
export type Basis =
  | { readonly dependencies: readonly Dependency[]; readonly expiresAt?: number }
  | { readonly uncacheable: string };

/** Code that builds a value of its own out of entries. */
export interface Collector {
  add(basis: Basis): void;
}

/** Tells the running code's collector, if it has one, of each entry that it reads from any cache. */
@Injectable()
export class EntryReads {
  currentCollector: () => Collector | undefined = () => undefined;
}
