import { ImportError } from '../import-error.js';
import type { Outcome, Skip } from '../import-report.js';
import { LIMITS } from '../limits.js';
import type { Session } from './session.js';

const ORPHAN = `format('Its product, "%s", has no row of its own in the file.', parent)`;

/** One reason a line, the most telling: a row can be a product, a variant and a picture at once. */
const SKIPS = `
  SELECT DISTINCT ON (line) line, reason FROM (
    SELECT line, 1, coalesce(problem, ${ORPHAN}) FROM staged_variants
    WHERE problem IS NOT NULL OR product_line IS NULL
    UNION ALL
    SELECT line, 2, problem FROM staged_products WHERE problem IS NOT NULL
    UNION ALL
    SELECT part.line, 3,
           CASE WHEN r.ref IS NULL THEN ${ORPHAN} ELSE format('Its product, on line %s, is skipped.', r.line) END
    FROM (
      SELECT line, parent FROM staged_variants WHERE line IS NOT NULL UNION ALL SELECT line, parent FROM staged_pictures
    ) part
    LEFT JOIN staged_refs r ON r.ref = part.parent
    LEFT JOIN staged_products skipped ON skipped.line = r.line AND skipped.problem IS NOT NULL
    WHERE r.ref IS NULL OR skipped.line IS NOT NULL
    UNION ALL
    SELECT line, 4, problem FROM settled_rows WHERE problem IS NOT NULL
  ) found (line, rank, reason)
  ORDER BY line, rank`;

/** Each line counts once, as the first of these that it is. */
const USES = `
  SELECT count(*) FILTER (WHERE use = 1)::int AS products, count(*) FILTER (WHERE use = 2)::int AS variants,
         count(*) FILTER (WHERE use = 3)::int AS pictures
  FROM (
    SELECT min(use) AS use FROM (
      SELECT line, 0 FROM skipped_rows
      UNION ALL SELECT line, 1 FROM staged_products
      UNION ALL SELECT line, 1 FROM settled_rows
      UNION ALL SELECT line, 2 FROM staged_variants WHERE line IS NOT NULL
      UNION ALL SELECT line, 3 FROM staged_pictures
    ) uses (line, use) GROUP BY line
  ) used`;

/** What became of each row. */
export async function accountForRows(session: Session): Promise<Pick<Outcome, 'rows' | 'skipped' | 'skips'>> {
  await session.run(`CREATE TEMP TABLE skipped_rows ON COMMIT DROP AS ${SKIPS}`);
  const [rows = { products: 0, variants: 0, pictures: 0 }] = await session.rows<Outcome['rows']>(USES);
  const skips = await session.rows<Skip>(
    `SELECT * FROM skipped_rows ORDER BY line LIMIT ${LIMITS.listedSkips}`,
  );
  return { rows, skipped: await session.count('skipped_rows'), skips };
}

/** Takes product rows out of the merge, but not out of the report. Gives their number. */
export const settle = (session: Session, condition: string): Promise<number> =>
  session.run(`
    WITH settled AS (DELETE FROM staged_products WHERE ${condition} RETURNING line)
    INSERT INTO settled_rows SELECT line FROM settled`);

export function nothingToImport(skips: Skip[], ...advice: string[]): ImportError {
  if (skips.length === 0) return new ImportError('The file has a header, but no products.');
  const reasons = skips.slice(0, 10).map(({ line, reason }) => `Line ${line}: ${reason}`);
  return new ImportError(['No row of the file can be imported.', ...advice, ...reasons].join('\n'));
}
