import { SetupError } from '../errors.js';
import type { Column, EntityWatch } from '../typeorm/entity-watch.js';
import type { KeyCheck, Keys, KeyShape, KeyType } from '../guards/key-check.js';

/** Only types whose equal values always have equal text can name a change. */
const KEY_TYPE_OF_COLUMN: Record<string, KeyType> = {
  smallint: 'smallint',
  integer: 'integer',
  bigint: 'bigint',
  uuid: 'uuid',
  text: 'text',
  'character varying': 'text',
  enum: 'text',
};

export function keyTypeOf(column: Column): KeyType {
  const { entityMetadata } = column;
  const columnType = entityMetadata.dataSource.driver.normalizeType(column) + (column.isArray ? '[]' : '');
  const type = KEY_TYPE_OF_COLUMN[columnType];
  if (type) return type;
  throw new SetupError(
    `${entityMetadata.name}.${column.propertyPath} is ${columnType}, which cannot be part of a key. ` +
      'Name an integer, uuid, text or enum column with `by`, or list the entity under `joins`.',
  );
}

/** Key types that are spelled alike, named by the SQL type that holds them all. */
export const spellingOf = (type: KeyType) => (type === 'uuid' || type === 'text' ? type : 'bigint');

/** The field of a composite key that holds each of the watch's columns. */
export function fieldsOf({ options, byColumns }: EntityWatch): string[] {
  return options.from === undefined ? byColumns.map(fieldOf) : [options.from].flat();
}

/** The columns of a relation all bear its name, so several are told apart by what they refer to. */
function fieldOf({ propertyName, isVirtual, relationMetadata, referencedColumn }: Column): string {
  const isOneOfSeveral =
    isVirtual && relationMetadata !== undefined && relationMetadata.joinColumns.length > 1;
  return isOneOfSeveral && referencedColumn ? referencedColumn.propertyName : propertyName;
}

/** The key that names one of the watch's rows. */
export function keyShapeOf(watch: EntityWatch): KeyShape {
  const fields = fieldsOf(watch);
  const types = watch.byColumns.map(keyTypeOf);
  if (types.length === 1 && types[0]) return types[0];
  return Object.fromEntries(types.map((type, index) => [fields[index] ?? index, type]));
}

/** Worked out on first use: a table keyed by a date can be joined, as long as no loader names one of its rows. */
export function keysOfJoin(join: EntityWatch, keyCheck: KeyCheck): Keys {
  let keys: Keys | undefined;
  const own = () => (keys ??= keyCheck.for(keyShapeOf(join)));
  return { spell: (key) => own().spell(key), read: (id) => own().read(id) };
}

/** From an entry's id to the key under which the watch's trigger logs its rows. */
export function projection(cacheName: string, key: KeyShape, watch: EntityWatch): (id: string) => string {
  const cacheFields = typeof key === 'string' ? [] : Object.keys(key);
  const cacheTypes = typeof key === 'string' ? [key] : Object.values(key);
  const indexes = typeof key === 'string' ? [0] : fieldsOf(watch).map((field) => cacheFields.indexOf(field));
  const columnTypes = watch.byColumns.map(keyTypeOf);

  const fits = columnTypes.every((columnType, at) => {
    const cacheType = cacheTypes[indexes[at] ?? -1];
    return cacheType !== undefined && spellingOf(cacheType) === spellingOf(columnType);
  });
  if (!fits || new Set(indexes).size !== columnTypes.length) {
    throw new SetupError(
      `Cache "${cacheName}" has the key ${JSON.stringify(key)}, but watches ${watch.metadata.name} by ` +
        `${fieldsOf(watch).join(', ')} (${columnTypes.join(', ')}). Make the types agree, and name ` +
        "the columns with `by` and the key's fields with `from`; or list the entity under `joins`.",
    );
  }
  if (typeof key === 'string') return (id) => id;
  return (id) => {
    const parts = JSON.parse(id) as string[];
    const picked = indexes.map((index) => parts[index] ?? '');
    return picked.length === 1 ? String(picked[0]) : JSON.stringify(picked);
  };
}
