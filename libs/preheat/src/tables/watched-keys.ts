import { SetupError } from '../errors.js';
import { type Keys, type KeyShape, keysOf, type KeyType } from '../guards/key-check.js';
import type { WatchedTable } from './watched-table.js';

/** Key types that have the same ids, named by the SQL type that holds them all. */
export const sqlTypeOf = (type: KeyType): KeyType => (type === 'uuid' || type === 'text' ? type : 'bigint');

/** The name and the type of each field in the key of one of the watch's rows. */
function keyFieldsOf({ label, keyColumns }: WatchedTable): [field: string, type: KeyType][] {
  const fix = 'Name an integer, uuid, text or enum column with `by`, or list the table under `joins`.';
  if (keyColumns.length === 0) throw new SetupError(`${label} has no primary key. ${fix}`);
  return keyColumns.map(({ name, field, sqlType, keyType }) => {
    if (keyType) return [field, keyType];
    throw new SetupError(`${label}.${name} is ${sqlType}, which cannot be part of a key. ${fix}`);
  });
}

/** The key that names one of the watch's rows. */
export function keyShapeOf(watch: WatchedTable): KeyShape {
  const fields = keyFieldsOf(watch);
  return fields.length === 1 && fields[0] ? fields[0][1] : Object.fromEntries(fields);
}

/** The key of a row, from the text that `keySql` gives for it. */
export function keyFromText({ keyColumns }: WatchedTable, text: string): unknown {
  if (keyColumns.length === 1) return text;
  const parts = JSON.parse(text) as (string | null)[];
  if (parts.includes(null)) return null;
  return Object.fromEntries(keyColumns.map(({ field }, at) => [field, parts[at]]));
}

/** Worked out on first use: a table keyed by a date can be joined, as long as no loader names one of its rows. */
export function keysOfJoin(join: WatchedTable): Keys {
  let keys: Keys | undefined;
  const own = () => (keys ??= keysOf(keyShapeOf(join)));
  return { toId: (key) => own().toId(key), toKey: (id) => own().toKey(id) };
}

/** From an entry's id to the key under which the watch's trigger logs its rows. */
export function projection(cacheName: string, key: KeyShape, watch: WatchedTable): (id: string) => string {
  const cacheFields = typeof key === 'string' ? [] : Object.keys(key);
  const cacheTypes = typeof key === 'string' ? [key] : Object.values(key);
  const fields = keyFieldsOf(watch);
  const indexes = typeof key === 'string' ? [0] : fields.map(([field]) => cacheFields.indexOf(field));

  const fits = fields.every(([, columnType], at) => {
    const cacheType = cacheTypes[indexes[at] ?? -1];
    return cacheType !== undefined && sqlTypeOf(cacheType) === sqlTypeOf(columnType);
  });
  if (!fits || new Set(indexes).size !== fields.length) {
    const [names, types] = [0, 1].map((side) => fields.map((field) => field[side]).join(', '));
    throw new SetupError(
      `Cache "${cacheName}" has the key ${JSON.stringify(key)}, but watches ${watch.label} by ` +
        `${names} (${types}). Make the types agree, and name ` +
        "the columns with `by` and the key's fields with `from`; or list the table under `joins`.",
    );
  }
  if (typeof key === 'string') return (id) => id;
  return (id) => {
    const parts = JSON.parse(id) as string[];
    const picked = indexes.map((index) => parts[index] ?? '');
    return picked.length === 1 ? String(picked[0]) : JSON.stringify(picked);
  };
}
