import type { Entry } from '../cache/entry.js';
import type { ReadPath } from '../cache/read-path.js';
import { Failure } from '../cache/outcome.js';

/** What the loader gives for these keys now. Nothing is kept. */
export async function probe(path: ReadPath, ids: readonly string[]): Promise<Entry[]> {
  const outcomes = await path.source.loadInTurn(ids, { priority: 'background' });
  return outcomes.map((outcome) => {
    if (outcome instanceof Failure) throw outcome.error;
    return outcome;
  });
}
