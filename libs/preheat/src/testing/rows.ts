import { isDeepStrictEqual } from 'node:util';
import type { ObjectLiteral } from 'typeorm';
import {
  type Column,
  columnsOf,
  keyPartOf,
  type EntityWatch,
  watchedColumns,
} from '../typeorm/entity-watch.js';

// What the triggers work out in SQL, for rows that are plain objects.

export function idOf(columns: readonly Column[], row: ObjectLiteral): string {
  const parts = columns.map((column) => {
    const part = keyPartOf(column, row);
    return column.type === 'uuid' ? part.toLowerCase() : part;
  });
  return parts.length === 1 ? String(parts[0]) : JSON.stringify(parts);
}

export function differs(watch: EntityWatch, before: ObjectLiteral, after: ObjectLiteral): boolean {
  return watchedColumns(watch).some(
    (column) => !isDeepStrictEqual(column.getEntityValue(before), column.getEntityValue(after)),
  );
}

export function isVisible({ metadata, options }: EntityWatch, row: ObjectLiteral): boolean {
  if (metadata.deleteDateColumn?.getEntityValue(row)) return false;
  return Object.entries(options.visible ?? {}).every(([property, value]) =>
    columnsOf(metadata, property).every((column) => keyPartOf(column, row) === String(value)),
  );
}
