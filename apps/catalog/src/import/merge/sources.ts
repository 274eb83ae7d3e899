import type { ImportOptions } from '../import-options.js';
import type { Question } from '../questions.js';
import { STORED_PRODUCTS } from './match.js';
import type { Session } from './session.js';

/** Which of the stored products' source ids mean the same as the file's. */
export interface Sources {
  /** The sources whose ids do. Products that have no source count as source 0. */
  same: number[];
  /** The source of what this file brings. */
  own: number;
  notes: string[];
  questions: Question[];
}

interface Overlap {
  source: number;
  /** The ids that it shares with the file. */
  shared: number;
  /** Those of them that plainly stand for the same product. */
  agreeing: number;
}

const within = (name: string, other: string) =>
  `position(' ' || lower(${name}) || ' ' IN ' ' || lower(${other}) || ' ') > 0`;

const AGREES = `s.name = p.name OR s.handle = p.handle OR s.sku = p.sku
  OR ((s.sku IS NULL OR p.sku IS NULL) AND (${within('s.name', 'p.name')} OR ${within('p.name', 's.name')}))`;

/**
 * Every system numbers its products from 1, and neither a file's name nor its columns show which one it came
 * from. Its products do: a file is from a known source if at least half of the ids that they share have the
 * same name, SKU or handle. If none has, it is from another. In between, only the user can tell.
 */
export async function identifySources(session: Session, said: ImportOptions['source']): Promise<Sources> {
  if (!(await session.has('staged_products WHERE source_id IS NOT NULL')))
    return { same: [], own: 0, notes: [], questions: [] };
  const overlaps = await session.rows<Overlap>(`
    SELECT p.source, count(*)::int AS shared, (count(*) FILTER (WHERE ${AGREES}))::int AS agreeing
    FROM staged_products s JOIN ${STORED_PRODUCTS} p USING (shop_id, source_id)
    GROUP BY p.source ORDER BY agreeing DESC, shared DESC, p.source DESC`);

  const same = overlaps.filter(({ shared, agreeing }) => 2 * agreeing >= shared).map(({ source }) => source);
  const [closest] = overlaps;
  if (closest && same.length === 0 && said === 'same') same.push(closest.source);
  if (same[0] !== undefined) return { same, own: same[0], notes: [], questions: [] };

  if (closest && closest.agreeing > 0 && !said) {
    const text =
      `The shop has products with ${closest.shared} of the file's ids, but only ${closest.agreeing} of them ` +
      'have the same name or SKU. Is the file from another system, or from the same one with products renamed?';
    const answers = ['other', 'same'].map((value) => ({ option: 'source' as const, value }));
    return { same, own: 0, notes: [], questions: [{ text, answers }] };
  }
  const [next] = await session.rows<{ own: number }>(
    'SELECT coalesce(max(source), 0) + 1 AS own FROM products',
  );
  const note =
    'Other products of the shop have the same ids, so the file was taken to be from another system. ' +
    'To rename those products instead, give --source same.';
  return { same, own: next?.own ?? 1, notes: closest && !said ? [note] : [], questions: [] };
}
