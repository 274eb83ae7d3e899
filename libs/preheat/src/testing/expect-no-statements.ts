import { generalize } from '../dependencies/generalize.js';
import { SetupError } from '../errors.js';
import { isAnyPoolWatched } from '../queries/cached-queries.js';
import { untilAllIsKept } from '../queries/query-entries.js';
import { type Outcome, QueryScope } from '../queries/query-scope.js';

/**
 * Runs `work`, and gives its result. Rejects if it sent a statement to Postgres, or made a cache class load, and
 * says why for each. Run the same work once before, to fill the cache. It needs the real `PreheatModule`.
 */
export async function expectNoStatements<T>(work: () => T | PromiseLike<T>): Promise<T> {
  if (!isAnyPoolWatched())
    throw new SetupError(
      'expectNoStatements() sees statements only while an application with PreheatModule runs, enabled.',
    );
  await untilAllIsKept();
  const sent: string[] = [];
  const scope = new QueryScope({
    onOutcome: (outcome) => outcome.wasSent && sent.push(describe(outcome)),
    onLoad: (cache) => sent.push(`a load of the cache "${cache}"`),
  });
  const result = await scope.run(work);
  if (scope.unanswered > 0) sent.push('a statement that it did not wait for');
  if (sent.length === 0) return result;
  throw new Error(`Expected no statement, but the work sent:\n- ${sent.join('\n- ')}`);
}

function describe({ sql = 'a query object', obstacle }: Outcome): string {
  return `${generalize(sql).shape.label} (${obstacle ? `uncached, because ${obstacle.reason}` : 'a miss'})`;
}
