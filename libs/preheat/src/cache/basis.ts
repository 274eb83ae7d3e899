import { Injectable } from '@nestjs/common';
import type { Dependency } from '../freshness/dependency.js';
import type { Source } from './answer.js';

/** What a value was built from, or why that cannot be known. The reason completes "It runs uncached, because". */
export type Basis =
  | { readonly dependencies: readonly Dependency[]; readonly expiresAt?: number }
  | { readonly uncacheable: string };

/** Code that builds a value of its own out of entries. */
export interface Collector {
  add(basis: Basis): void;
}

/** The basis of a value that is made of several. */
export class JointBasis implements Collector {
  private readonly rows = new Map<string, { topic: string; column?: string; values?: Set<string> }>();
  private expiresAt = Infinity;
  private uncacheable: string | undefined;

  /** Past `mostValues` of one column, the value depends on all of its rows. */
  constructor(private readonly mostValues = Infinity) {}

  add(basis: Basis): void {
    if ('uncacheable' in basis) {
      this.uncacheable ??= basis.uncacheable;
      return;
    }
    this.expiresAt = Math.min(this.expiresAt, basis.expiresAt ?? Infinity);
    for (const { topic, column, values } of basis.dependencies) {
      const name = column === undefined ? topic : `${topic}\0${column}`;
      const rows = this.rows.get(name) ?? { topic, column, values: new Set() };
      this.rows.set(name, rows);
      for (const value of values ?? []) rows.values?.add(value);
      if (!values || (rows.values?.size ?? 0) > this.mostValues) rows.values = undefined;
    }
  }

  get basis(): Basis {
    const { uncacheable, expiresAt } = this;
    if (uncacheable !== undefined) return { uncacheable };
    const dependencies = Array.from(this.rows.values(), (rows) => ({
      ...rows,
      values: rows.values && [...rows.values],
    }));
    return { dependencies, expiresAt };
  }
}

/** Lets others hear of the entries that are read from any cache, in the reader's context. */
@Injectable()
export class EntryReads {
  currentCollector: () => Collector | undefined = () => undefined;
  /** Set only while a request is being explained. */
  onRead: ((cache: string, id: string, source: Source | 'filtered' | 'off') => void) | undefined = undefined;
}
