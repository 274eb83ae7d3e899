import { SetupError } from '../errors.js';
import type { Column, Watch } from '../freshness/watch.js';
import type { KeyShape, KeyType } from '../guards/key-check.js';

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

function keyTypeOf(column: Column): KeyType {
  const { entityMetadata } = column;
  const columnType = entityMetadata.dataSource.driver.normalizeType(column);
  const type = column.isArray ? undefined : KEY_TYPE_OF_COLUMN[columnType];
  if (type) return type;
  throw new SetupError(
    `${entityMetadata.name}.${column.propertyPath} is ${columnType}, which cannot be a cache key. ` +
      'Go by an integer, uuid or text column.',
  );
}

export function fieldsOf({ options, by }: Watch): string[] {
  return [options.from ?? options.by ?? by.map((column) => column.propertyName)].flat();
}

/** The key that names one of the watch's rows. */
export function keyShapeOf(watch: Watch): KeyShape {
  const fields = fieldsOf(watch);
  const types = watch.by.map(keyTypeOf);
  if (types.length === 1 && types[0]) return types[0];
  return Object.fromEntries(types.map((type, index) => [fields[index] ?? index, type]));
}

const spellingOf = (type: KeyType | undefined) => (type === 'uuid' || type === 'text' ? type : 'number');

/** From an entry's id to the key under which the watch's trigger logs its rows. */
export function projection(cacheName: string, key: KeyShape, watch: Watch): (id: string) => string {
  const cacheFields = typeof key === 'string' ? [] : Object.keys(key);
  const cacheTypes = typeof key === 'string' ? [key] : Object.values(key);
  const indexes = typeof key === 'string' ? [0] : fieldsOf(watch).map((field) => cacheFields.indexOf(field));

  const fits = watch.by.every((column, at) => {
    const cacheType = cacheTypes[indexes[at] ?? -1];
    return cacheType !== undefined && spellingOf(cacheType) === spellingOf(keyTypeOf(column));
  });
  if (!fits) {
    throw new SetupError(
      `Cache "${cacheName}" has the key ${JSON.stringify(key)}, but watches ${watch.metadata.name} by ` +
        `${fieldsOf(watch).join(', ')} (${watch.by.map(keyTypeOf).join(', ')}). Make the types agree, and name ` +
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
