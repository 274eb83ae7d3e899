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
  ) found (line, rank, reason)
  ORDER BY line, rank`;

export async function listSkips(session: Session): Promise<Pick<Outcome, 'skipped' | 'skips'>> {
  const rows = await session.rows<Skip & { total: number }>(`
    SELECT line, reason, (count(*) OVER ())::int AS total FROM (${SKIPS}) skips
    ORDER BY line LIMIT ${LIMITS.listedSkips}`);
  return { skipped: rows[0]?.total ?? 0, skips: rows.map(({ line, reason }) => ({ line, reason })) };
}

export function nothingToImport(skips: Skip[], ...advice: string[]): ImportError {
  if (skips.length === 0) return new ImportError('The file has a header, but no products.');
  const reasons = skips.slice(0, 10).map(({ line, reason }) => `Line ${line}: ${reason}`);
  return new ImportError(['No row of the file can be imported.', ...advice, ...reasons].join('\n'));
}
