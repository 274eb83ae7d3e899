import type { Session } from './session.js';

interface Pass {
  /** The columns that must be equal. */
  by: string[];
  staged?: string;
  stored?: string;
}

const NO_HANDLE = 'handle IS NULL';
const NO_CODE = 'sku IS NULL AND source_id IS NULL';

/** From the surest sign to the weakest. A name matches only a product that has nothing better. */
const PRODUCT_PASSES: Pass[] = [
  { by: ['handle'] },
  { by: ['source_id'] },
  { by: ['sku'], staged: NO_HANDLE },
  { by: ['name', 'price'], staged: NO_HANDLE, stored: NO_CODE },
  { by: ['name'], staged: NO_HANDLE, stored: NO_CODE },
];

const VARIANT_PASSES: Pass[] = [['options', 'sku'], ['options'], ['sku']].map((by) => ({
  by,
  staged: 'problem IS NULL',
}));

/** Gives each staged product the id of the stored one that it stands for, if there is one. */
export const matchProducts = (session: Session): Promise<void> =>
  match(session, { staged: 'staged_products', stored: 'products', within: 'shop_id' }, PRODUCT_PASSES);

export const matchVariants = (session: Session): Promise<void> =>
  match(
    session,
    { staged: 'staged_variants', stored: 'product_variants', within: 'product_id' },
    VARIANT_PASSES,
  );

/** Pairs one to one: where several rows are alike, the first in the file gets the oldest in the table. */
async function match(
  session: Session,
  { staged, stored, within }: { staged: string; stored: string; within: string },
  passes: Pass[],
): Promise<void> {
  for (const pass of passes) {
    const columns = [within, ...pass.by];
    const key = columns.join(', ');
    const isWaiting = [
      'id IS NULL',
      ...columns.map((column) => `${column} IS NOT NULL`),
      pass.staged ?? 'true',
    ];
    const waiting = `${staged} WHERE ${isWaiting.join(' AND ')}`;
    if ((await session.count(`(SELECT FROM ${waiting} LIMIT 1) one`)) === 0) continue;
    await session.run(`
      UPDATE ${staged} s SET id = theirs.id
      FROM (SELECT line, ${key}, row_number() OVER (PARTITION BY ${key} ORDER BY line) AS nth FROM ${waiting}) ours
      JOIN (
        SELECT id, ${key}, row_number() OVER (PARTITION BY ${key} ORDER BY id) AS nth FROM ${stored} t
        WHERE (${key}) IN (SELECT ${key} FROM ${waiting}) AND ${pass.stored ?? 'true'}
          AND NOT EXISTS (SELECT FROM ${staged} taken WHERE taken.id = t.id)
      ) theirs USING (${key}, nth)
      WHERE s.line = ours.line`);
  }
}
