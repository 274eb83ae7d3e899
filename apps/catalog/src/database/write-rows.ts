import type { Repository } from 'typeorm';

/** Inserts one row and returns its id, whether given or generated. */
export async function insertRow<Row extends { id: string }>(
  rows: Repository<Row>,
  row: Parameters<Repository<Row>['insert']>[0],
): Promise<string> {
  const result = await rows.createQueryBuilder().insert().values(row).returning('id').execute();
  return (result.raw as [{ id: string }])[0].id;
}

/** TypeORM refuses an update with nothing to set; an empty PATCH is fine. */
export async function updateRow<Row extends { id: string }>(
  rows: Repository<Row>,
  id: string,
  change: Parameters<Repository<Row>['update']>[1],
): Promise<void> {
  if (Object.values(change).some((value) => value !== undefined)) await rows.update(id, change);
}
