interface ListSql {
  /** With its alias, such as `reviews r`. It must have an `id`. */
  table: string;
  where?: string;
  order: string;
  /** The fields of each item. */
  fields: string;
  blockSize: number;
}

/**
 * SQL for the items of the block whose number is `key.block`, as a JSON array. The rows before it are skipped by
 * their ids alone, which an index can give: Postgres would build each item that an OFFSET then throws away.
 */
export const blockItemsSql = ({ table, where = 'true', order, fields, blockSize }: ListSql) => `
  to_json(ARRAY(
    SELECT item FROM ${table}, LATERAL (SELECT ${fields}) item
    WHERE ${table.split(' ').at(-1)}.id = ANY(ARRAY(
      SELECT id FROM ${table} WHERE ${where} ORDER BY ${order} OFFSET key.block * ${blockSize} LIMIT ${blockSize}
    ))
    ORDER BY ${order}
  ))`;

/** Selects a `Block` of a whole table for each number in `$1`, in their order. */
export const tableBlocksSql = (list: ListSql) => `
  SELECT ${blockItemsSql(list)} AS items,
    CASE WHEN key.block = 0 THEN (SELECT count(*)::int FROM ${list.table} WHERE ${list.where ?? 'true'}) END AS total
  FROM unnest($1::bigint[]) WITH ORDINALITY key(block, position)
  ORDER BY key.position`;
