import { importIfInstalled } from '../optional-import.js';

/** What we ask of class-transformer's record of `@Exclude()` and `@Expose()`. */
interface Decorations {
  getStrategy(type: object): 'excludeAll' | 'exposeAll' | 'none';
  getExcludedProperties(type: object, direction: number): string[];
  getExposedProperties(type: object, direction: number): string[];
  findExposeMetadata(type: object, property: string): { options?: { groups?: string[] } } | undefined;
}

/** class-transformer's `TransformationType.CLASS_TO_PLAIN`. */
const TO_PLAIN = 1;
/** In a constant, so that neither a compiler nor a bundler requires the package to be there. */
const STORAGE = 'class-transformer/cjs/storage.js';

/** The fields that Nest's `ClassSerializerInterceptor` would keep out of a response, such as a password hash. */
export class Exclusions {
  private readonly tests = new WeakMap<object, (field: string) => boolean>();

  constructor(private readonly decorations?: Decorations) {}

  /** An application with no class-transformer excludes nothing. */
  static async load(): Promise<Exclusions> {
    const storage = (await importIfInstalled(() => import(STORAGE))) as
      { defaultMetadataStorage: Decorations } | undefined;
    return new Exclusions(storage?.defaultMetadataStorage);
  }

  /** Those of the object's fields that are excluded and have a value. */
  of(value: object): string[] {
    const type = (Object.getPrototypeOf(value) as object | null)?.constructor;
    if (!this.decorations || !type || type.name === 'Object' || Array.isArray(value)) return [];
    const isExcluded = this.tests.get(type) ?? testFor(type, this.decorations);
    this.tests.set(type, isExcluded);
    return Object.keys(value).filter((field) => isExcluded(field) && Reflect.get(value, field) !== undefined);
  }
}

function testFor(type: object, decorations: Decorations): (field: string) => boolean {
  const exposed = new Set(decorations.getExposedProperties(type, TO_PLAIN));
  const isForSomeGroups = (field: string) =>
    decorations.findExposeMetadata(type, field)?.options?.groups?.length;
  const excluded = new Set([
    ...decorations.getExcludedProperties(type, TO_PLAIN),
    ...[...exposed].filter(isForSomeGroups),
  ]);
  const excludesTheRest = decorations.getStrategy(type) === 'excludeAll';
  return (field) => excluded.has(field) || (excludesTheRest && !exposed.has(field));
}
