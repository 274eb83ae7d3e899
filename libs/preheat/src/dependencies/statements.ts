import { SetupError } from '../errors.js';
import { type Analysis, analyze } from './analysis.js';
import { generalize } from './generalize.js';
import type { Query, Relation } from './relations.js';
import { quote } from './syntax.js';

/** Statements with literals in their text are endless, so the least recently used are forgotten. */
const LIMITS = { statements: 2_000, characters: 4_000_000 };

/** A statement as it was run. */
export interface Execution {
  readonly analysis: Analysis;
  readonly values: readonly unknown[];
}

/** Analyzes each distinct statement once for each version of the schema. */
export class Statements {
  private readonly known = new Map<string, Promise<Analysis>>();
  private characters = 0;
  private version: number | undefined;

  constructor(private readonly schema: { readonly schemaVersion: number }) {}

  get size(): number {
    return this.known.size;
  }

  async examine(text: string, values: readonly unknown[], query: Query): Promise<Execution> {
    const general = generalize(text, values);
    const analysis = await this.analysisOf(general.text, query);
    // Otherwise Postgres did not take the general form, as when GROUP BY repeats an expression with a list in it.
    if (analysis.parameterTypes.length === general.values.length) return { analysis, values: general.values };
    return { analysis: await this.analysisOf(text, query), values };
  }

  /** The tables that a name such as `users` or `audit.log` stands for. Of a view, those that it reads. */
  async tablesBehind(name: string, query: Query): Promise<Relation[]> {
    const { scans, obstacles } = await this.analysisOf(
      `SELECT FROM ${name.split('.').map(quote).join('.')}`,
      query,
    );
    if (scans.length > 0) return scans.map(({ table }) => table);
    throw new SetupError(
      `The \`functions\` option lists a table "${name}", but ${obstacles[0]?.reason ?? 'it is none.'}`,
    );
  }

  private analysisOf(text: string, query: Query): Promise<Analysis> {
    if (this.version !== this.schema.schemaVersion) {
      this.version = this.schema.schemaVersion;
      this.known.clear();
      this.characters = 0;
    }
    const analysis = this.known.get(text) ?? this.analyze(text, query);
    this.forget(text);
    this.known.set(text, analysis);
    this.characters += text.length;
    for (const oldest of this.known.keys()) {
      if (this.known.size <= LIMITS.statements && this.characters <= LIMITS.characters) break;
      this.forget(oldest);
    }
    return analysis;
  }

  private async analyze(text: string, query: Query): Promise<Analysis> {
    try {
      return await analyze(text, query);
    } catch (error) {
      this.forget(text);
      throw error;
    }
  }

  private forget(text: string): void {
    if (this.known.delete(text)) this.characters -= text.length;
  }
}
