import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Functions } from '../cache/definition.js';
import { SetupError } from '../errors.js';
import { Feed } from '../freshness/feed.js';
import { type Assumed, SideConnection } from '../postgres/side-connection.js';
import { LONGEST_SQL } from '../postgres/tokens.js';
import { type Analysis, analyze } from './analysis.js';
import { generalize, type Generalized, type Shape } from './generalize.js';
import { input } from './obstacles.js';
import type { Relation } from './relations.js';
import { quote } from './syntax.js';

/** Statements with literals in their text are endless, so the least recently used are forgotten. */
const MOST_ANALYSES = 2_000;
const byLength = (maxSize: number) => ({
  maxSize,
  sizeCalculation: (_: unknown, text: string) => text.length + 500,
});

export const TOO_LONG = input(
  `it has a statement of over ${LONGEST_SQL} characters. Send its values as parameters.`,
);

/** A statement as it was run. */
export interface Execution {
  readonly analysis: Analysis;
  readonly sql: Generalized;
  /** Those of the sample's parameters. */
  readonly values: readonly unknown[];
}

/** Analyzes each shape of statement once for each session and version of the schema. */
@Injectable()
export class Statements {
  private readonly texts = new LRUCache<string, Generalized>(byLength(8_000_000));
  private readonly shapes = new LRUCache<string, Shape>(byLength(4_000_000));
  private readonly analyses = new LRUCache<string, Promise<Analysis>>({ max: MOST_ANALYSES });
  private analyzedAt = 0;

  constructor(
    private readonly side: SideConnection,
    private readonly feed: Feed,
  ) {}

  /** Rises whenever an analysis may be outdated: with DDL, and when Postgres is restarted or replaced. */
  get version(): number {
    return 1 + this.feed.schemaVersion + this.feed.counts.restarts;
  }

  /** `undefined` for SQL that is too long to read, or that Postgres would refuse. */
  generalize(text: string): Generalized | undefined {
    if (text.length > LONGEST_SQL) return undefined;
    let sql = this.texts.get(text);
    if (!sql && !text.includes('\0')) this.texts.set(text, (sql = generalize(text, this.shapes)));
    return sql;
  }

  /** Rejects if Postgres cannot be asked just now. */
  analyze(sql: Generalized, session: Assumed): Promise<Analysis> {
    if (this.analyzedAt !== this.version) this.analyses.clear();
    this.analyzedAt = this.version;
    const key = session.key + sql.shape.digest;
    let analysis = this.analyses.get(key);
    if (analysis) return analysis;
    const { key: sessionKey, settings } = session;
    this.analyses.set(key, (analysis = analyze(sql, this.side.as({ key: sessionKey, settings }))));
    const forget = () => this.analyses.delete(key);
    analysis.then(({ isOfSampleOnly }) => isOfSampleOnly && forget(), forget);
    return analysis;
  }

  /** What the functions that it calls read, by the user's word. Throws `SetupError` for a name that is no table. */
  async vouchedTables({ calls }: Analysis, functions: Functions, session: Assumed): Promise<Relation[]> {
    const names = calls.flatMap((name) => (Object.hasOwn(functions, name) ? (functions[name] ?? []) : []));
    const relations = await Promise.all(names.map((name) => this.relationsBehind(name, session)));
    return relations.flat().filter(({ kind }) => kind !== 'v');
  }

  /** The relations that a name such as `users` or `audit.log` stands for. Of a view, also those that it reads. */
  private async relationsBehind(name: string, session: Assumed): Promise<readonly Relation[]> {
    const sql = generalize(`SELECT FROM ${name.split('.').map(quote).join('.')}`);
    const { relations, obstacles } = await this.analyze(sql, session);
    if (relations.length > 0) return relations;
    throw new SetupError(
      `The \`functions\` option lists a table "${name}", but ${obstacles[0]?.reason ?? 'it is none.'}`,
    );
  }
}
