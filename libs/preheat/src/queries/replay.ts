import { Injectable } from '@nestjs/common';
import type { Basis } from '../cache/basis.js';
import type { Functions } from '../cache/definition.js';
import { type Shape, textOf } from '../dependencies/generalize.js';
import { Statements } from '../dependencies/statements.js';
import type { TextRow } from '../postgres/driver.js';
import { isOutage } from '../postgres/outage.js';
import { AS_TEXT } from '../postgres/own-types.js';
import type { SettingValues } from '../postgres/session.js';
import { type Assumed, SideConnection } from '../postgres/side-connection.js';
import { type Plan, Plans } from './plans.js';
import { type Query, QueryEntries, settingsOf } from './query-entries.js';
import { LARGEST_RECIPE, type RecipeFormat, Recipes, RecipeStores } from './recipes.js';
import { Rows } from './rows.js';
import { parseValues } from './values.js';

export const QUERIES = 'queries';

/** What the recipes of one plan share. */
interface Template {
  readonly pieces: Shape['pieces'];
  readonly session: Assumed;
  readonly functions: Functions | undefined;
  readonly driver: Query['driver'];
}

type Recipe = readonly [template: Template, variant: string, values: string, custom: SettingValues];

const FORMAT: RecipeFormat<Recipe> = {
  stringify(recipes) {
    const templates = new Map<Template, number>();
    for (const [template] of recipes) if (!templates.has(template)) templates.set(template, templates.size);
    return JSON.stringify([
      [...templates.keys()],
      recipes.map(([template, ...rest]) => [templates.get(template), ...rest]),
    ]);
  },
  parse(text) {
    const [templates, recipes] = JSON.parse(text) as [Template[], [number, string, string, SettingValues][]];
    return recipes.map(([template, ...rest]) => [templates[template] as Template, ...rest]);
  },
};

const NO_RECIPE: Basis = { uncacheable: 'no hit has asked for it since it was last replayed.' };

/** Runs hot statements again with no caller, for warm-ups and refreshes. */
@Injectable()
export class Replay {
  readonly recipes: Recipes<Recipe>;
  private readonly templates = new WeakMap<Plan, Template>();

  constructor(
    private readonly statements: Statements,
    private readonly plans: Plans,
    private readonly entries: QueryEntries,
    private readonly side: SideConnection,
    stores: RecipeStores,
  ) {
    this.recipes = new Recipes(QUERIES, FORMAT, stores);
  }

  noteHit(id: string, query: Query): void {
    this.recipes.noteUse(id, () => {
      const values = JSON.stringify(query.values);
      if (values.length + query.sql.variant.length > LARGEST_RECIPE) return undefined;
      const custom = Object.fromEntries(settingsOf(query)) as SettingValues;
      return [this.templateOf(query), query.sql.variant, values, custom];
    });
  }

  /** An entry that comes from Redis is of no use until its shape has been analyzed. */
  async analyzeAll(limit: number, signal: AbortSignal): Promise<void> {
    const done = new Set<Template>();
    for (const id of this.recipes.ids(limit)) {
      const recipe = this.recipes.get(id);
      if (!recipe || done.has(recipe[0]) || signal.aborted) continue;
      done.add(recipe[0]);
      await this.queryOf(recipe);
    }
  }

  /** Rejects only in an outage. A statement that no longer runs, as after a migration, is just not kept. */
  async load(id: string): Promise<{ value?: Rows; basis: Basis }> {
    const { entries, side } = this;
    const recipe = this.recipes.take(id);
    const query = recipe && (await this.queryOf(recipe));
    if (!recipe || !query || entries.idOf(query) !== id) return { basis: NO_RECIPE };
    const { key, settings } = query.plan.session;
    const config = { text: textOf(recipe[0].pieces, recipe[1]), rowMode: 'array', types: AS_TEXT };
    try {
      const startedAt = performance.now();
      const { fields, rows } = await side.send({ key, settings, custom: query.custom }, config, [
        ...query.values,
      ]);
      // pg-native says less of a field than pg's callers get.
      if (query.driver === 'pg' && fields.some(({ tableID }) => tableID === undefined))
        return { basis: NO_RECIPE };
      const value = Rows.of(fields, rows as TextRow[], startedAt);
      const dependencies = entries.dependenciesOf(query);
      await dependencies.lookUp(side.as({ key, settings }));
      return { value, basis: value ? entries.basisOf(dependencies) : NO_RECIPE };
    } catch (error) {
      if (!isOutage(error)) return { basis: NO_RECIPE };
      this.noteHit(id, query);
      throw error;
    }
  }

  private async queryOf([{ pieces, session, functions, driver }, variant, values, custom]: Recipe) {
    const sql = this.statements.generalize(textOf(pieces, variant));
    if (!sql?.shape.isOneRead) return undefined;
    const plan = this.plans.of(sql, session, functions);
    await this.plans.analyze(plan)?.done;
    if (!this.plans.isCurrent(plan) || this.plans.obstacleTo(plan)) return undefined;
    return { plan, sql, values: parseValues(values), custom, driver };
  }

  private templateOf({ plan, sql, driver }: Query): Template {
    const { key, settings } = plan.session;
    const functions = Object.keys(plan.functions).length > 0 ? plan.functions : undefined;
    const template = this.templates.get(plan) ?? {
      pieces: sql.shape.pieces,
      session: { key, settings },
      functions,
      driver,
    };
    this.templates.set(plan, template);
    return template;
  }
}
