import { Injectable, type Type } from '@nestjs/common';
import { DevalueError, parse, stringify } from 'devalue';
import pg from 'pg';
import type { EntityMetadata } from 'typeorm';
import { SetupError } from '../errors.js';
import { Database } from '../postgres/database.js';
import { Exclusions } from './exclusions.js';
import { isObject } from './read-only.js';

/** JSON text that a loader already has, such as from `json_build_object`. It is stored and served unparsed. */
export class Json {
  constructor(readonly text: string) {}
}

export const Format = { absent: 0, json: 1, rich: 2 } as const;
export type Format = (typeof Format)[keyof typeof Format];

export interface Encoded {
  readonly format: Format;
  readonly text: string;
  /** It holds a field marked `@Exclude()`, so it must not leave this process. */
  readonly isPrivate?: boolean;
}

const MAX_JSON_DEPTH = 32;
/** The one class of its own that pg puts in rows. It does not export it. */
const Interval = (pg.types.getTypeParser(pg.types.builtins.INTERVAL) as (text: string) => object)(
  '00:00:00',
).constructor;

export type ValueCodec = Pick<Codec, 'encode' | 'decode' | 'toJson'>;

/** Values as text. What JSON would alter (Date, Buffer, bigint, entities and the like) goes through devalue. */
export class Codec {
  private readonly nameOf = new Map<unknown, string>();
  private readonly prototypeOf = new Map<string, object>();
  private sawExcludedField = false;

  constructor(
    entities: readonly EntityMetadata[],
    classes: readonly Type[],
    private readonly exclusions = new Exclusions(),
  ) {
    for (const { target, targetName, tablePath, allEmbeddeds } of entities) {
      this.register(target, `${targetName}@${tablePath}`);
      for (const { type, propertyPath } of allEmbeddeds) this.register(type, `${targetName}.${propertyPath}`);
    }
    this.register(Interval, 'pg interval');
    for (const type of new Set(classes)) {
      if (this.prototypeOf.has(type.name))
        throw new SetupError(`Two of a cache's classes are named ${type.name}. Rename one.`);
      this.register(type, type.name);
    }
  }

  encode(value: unknown): Encoded {
    if (value === undefined) return { format: Format.absent, text: '' };
    if (value instanceof Json) return { format: Format.json, text: value.text };
    if (survivesJson(value, MAX_JSON_DEPTH)) return { format: Format.json, text: JSON.stringify(value) };
    try {
      this.sawExcludedField = false;
      const text = stringify(value, this.reducers);
      return { format: Format.rich, text, isPrivate: this.sawExcludedField };
    } catch (error) {
      if (!(error instanceof DevalueError)) throw error;
      throw new TypeError(
        `The loaded value${error.path} cannot be cached (${error.message}). ` +
          'Return plain data, or list its class under `classes`.',
      );
    }
  }

  decode(format: Format, text: string): unknown {
    if (format === Format.absent) return undefined;
    return format === Format.json ? JSON.parse(text) : parse(text, this.revivers);
  }

  /** The value as a client may see it, which is without the fields marked `@Exclude()`. */
  toJson(value: unknown): string {
    const { exclusions } = this;
    // `part` is what `toJSON` gave, if the object has one, and the holder still has the object itself.
    return JSON.stringify(value, function (this: Record<string, unknown>, key, part: unknown) {
      if (typeof part === 'bigint') return String(part);
      const original = this[key];
      if (!isObject(part) || !isObject(original)) return part;
      const excluded = exclusions.of(original);
      if (excluded.length === 0) return part;
      return Object.fromEntries(Object.entries(part).filter(([field]) => !excluded.includes(field)));
    });
  }

  private register(type: unknown, name: string): void {
    if (typeof type !== 'function') return;
    this.nameOf.set(type.prototype, name);
    this.prototypeOf.set(name, type.prototype as object);
  }

  private readonly reducers = {
    Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
    // TypeORM's find operators are marked with one.
    Symbol: (value: unknown) => typeof value === 'symbol' && Symbol.keyFor(value),
    // devalue refuses this key, and any JSON column may hold it.
    Entries: (value: unknown) => isPlain(value) && Object.hasOwn(value, '__proto__') && Object.entries(value),
    Instance: (value: unknown) => {
      if (!isObject(value)) return false;
      const name = this.nameOf.get(Object.getPrototypeOf(value));
      if (!name) return false;
      this.sawExcludedField ||= this.exclusions.of(value).length > 0;
      const fields: Record<string, unknown> = { ...value };
      if (typeof fields.constructor === 'function') Reflect.deleteProperty(fields, 'constructor');
      return [name, fields];
    },
  };

  private readonly revivers = {
    Buffer: ([base64]: [string]) => Buffer.from(base64, 'base64'),
    Symbol: (key: string) => Symbol.for(key),
    Entries: (entries: [string, unknown][]) => Object.fromEntries(entries),
    // Within a cycle this is called early, with no fields yet, and both calls must give the same object.
    Instance: (parts: [name: string, fields?: object, instance?: object]) => {
      const [name, fields] = parts;
      parts[2] ??= Object.create(this.prototypeOf.get(name) ?? Object.prototype) as object;
      return Object.assign(parts[2], fields);
    },
  };
}

/** Makes codecs that know the application's entities. */
@Injectable()
export class Codecs {
  constructor(
    private readonly database: Database,
    private readonly exclusions: Exclusions,
  ) {}

  for(classes: readonly Type[]): Codec {
    return new Codec(this.database.dataSource?.entityMetadatas ?? [], classes, this.exclusions);
  }
}

function isPlain(value: unknown): value is object {
  if (!isObject(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) === null;
}

function survivesJson(value: unknown, depth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (depth === 0 || !(isPlain(value) || Array.isArray(value))) return false;
  for (const part of Array.isArray(value) ? (value as unknown[]) : Object.values(value)) {
    if (!survivesJson(part, depth - 1)) return false;
  }
  return true;
}
