import { type Codec, Format, type ValueCodec } from '../cache/codec.js';
import { LoaderCall } from '../cache/loader-call.js';
import type { Loader } from '../cache/loader.js';
import type { ReadPath } from '../cache/read-path.js';
import type { ContextReads } from '../context/context-reads.js';
import { InvalidKeyError } from '../errors.js';
import type { Keys } from '../guards/key-check.js';
import type { LoadStart } from '../queries/query-entries.js';
import { LARGEST_RECIPE, Recipes, type RecipeStores } from '../queries/recipes.js';
import { keyOf } from './argument-keys.js';
import { Original } from './copy.js';
import type { MethodDefinition } from './definition.js';
import type { Call, Kept, ResultStore } from './kept-results.js';
import type { Grounds } from './kept-run.js';

/** No list of arguments that an operator would type looks like one of these. */
const HASHED_ID = /^#[\w-]{22}$/;

/** Keeps a method's results in this instance's memory, as the objects that they are. Nothing loads them but a caller. */
export class MemoryResults implements ResultStore, Keys, Loader<string> {
  /** Set once the cache is assembled. */
  path!: ReadPath;
  readonly codec: ValueCodec = {
    encode: () => ({ format: Format.absent, text: '' }),
    decode: () => undefined,
    // A result may hold what only its caller should see.
    toJson: () => 'null',
  };

  constructor(protected readonly definition: MethodDefinition) {}

  idOf(call: Pick<Call, 'args' | 'keyParts'>): string {
    return keyOf(call.keyParts());
  }

  keep(id: string, kept: Kept, grounds: Grounds & LoadStart, _isPrivate: boolean): void {
    this.path.keep(id, { value: kept, live: { bytes: kept.original.bytes }, ...grounds });
  }

  /** An operator gives the arguments, or what `key` makes of them, as a list. One string can stand for itself. */
  toId(key: unknown): string {
    try {
      const parts =
        typeof key === 'string' && key.startsWith('[') ? (JSON.parse(key) as unknown[]) : [key].flat();
      return this.nameOf(keyOf(parts));
    } catch {
      throw new InvalidKeyError(
        `Give the arguments of ${this.definition.name}() as a JSON array, such as [7, "new"].`,
      );
    }
  }

  readonly toKey = (id: string): string => id;

  load(ids: readonly string[]): Promise<Map<string, unknown>> {
    for (const id of ids) LoaderCall.current?.add({ uncacheable: 'no caller has asked for it here.' }, id);
    return Promise.resolve(new Map<string, unknown>());
  }

  versions = () => Promise.resolve(new Map<string, string>());
  hotKeys = (_limit: number) => Promise.resolve<string[]>([]);

  protected nameOf(key: string): string {
    return key;
  }
}

interface SharedParts {
  readonly codec: Codec;
  readonly stores: RecipeStores;
  readonly context: ContextReads | undefined;
  /** Absent for a provider that has an instance for each request. */
  readonly callAgain: ((args: unknown[]) => unknown) | undefined;
}

/** For `policy: 'ttl'`. Its source is elsewhere, so instances share its results, sealed, and jobs call it again. */
export class SharedResults extends MemoryResults {
  readonly recipes: Recipes<string> | undefined;
  override readonly codec: ValueCodec = {
    encode: (kept) =>
      kept ? this.parts.codec.encode([(kept as Kept).original.copy()]) : { format: Format.absent, text: '' },
    decode: (format, text) => keptOf((this.parts.codec.decode(format, text) as unknown[] | undefined)?.[0]),
    toJson: () => 'null',
  };

  constructor(
    definition: MethodDefinition,
    private readonly parts: SharedParts,
  ) {
    super(definition);
    const { warmup, refresh } = definition;
    const hasJobs =
      warmup.blocking > 0 ||
      warmup.background > 0 ||
      warmup.detectHot ||
      Object.values(refresh).some(Boolean);
    const format = { stringify: JSON.stringify, parse: (text: string) => JSON.parse(text) as string[] };
    if (hasJobs && parts.callAgain) this.recipes = new Recipes(definition.name, format, parts.stores);
  }

  override idOf(call: Call): string {
    const id = this.nameOf(super.idOf(call));
    this.recipes?.noteUse(id, () => this.recipeOf(call.args));
    return id;
  }

  /** A result with a class that the codec does not know stays in memory. */
  override keep(id: string, kept: Kept, grounds: Grounds & LoadStart, isPrivate: boolean): void {
    try {
      if (!isPrivate) return void this.path.keep(id, { value: kept, defersEtag: true, ...grounds });
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
    }
    super.keep(id, kept, grounds, isPrivate);
  }

  override toId(key: unknown): string {
    return typeof key === 'string' && HASHED_ID.test(key) ? key : super.toId(key);
  }

  override async load([id = '']: readonly string[]): Promise<Map<string, unknown>> {
    const { codec, context, callAgain } = this.parts;
    const recipe = this.recipes?.get(id);
    if (recipe === undefined || context?.isEmpty === false) return super.load([id]);
    const args = codec.decode(...(JSON.parse(recipe) as [Format, string])) as unknown[];
    return new Map([[id, keptOf(await callAgain?.(args))]]);
  }

  override hotKeys = (limit: number) => Promise.resolve(this.recipes?.ids(limit) ?? []);

  protected override nameOf(key: string): string {
    return `#${this.parts.stores.secrets.nameOf(`${this.definition.name} ${key}`)}`;
  }

  private recipeOf(args: unknown[]): string | undefined {
    try {
      const { format, text } = this.parts.codec.encode(args);
      return text.length > LARGEST_RECIPE ? undefined : JSON.stringify([format, text]);
    } catch {
      return undefined;
    }
  }
}

const keptOf = (value: unknown): Kept => ({ original: new Original(value), milliseconds: 0, mark: -1 });
