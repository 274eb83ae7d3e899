import { isOutage } from '../postgres/outage.js';
import { ZERO_ON_PRIMARY } from '../postgres/primary.js';
import type { Clock } from '../time/clock.js';
import type { History, LoggedChange, Mark, Poll } from './change-log.js';
import { type FeedConnection, literals } from './feed-connection.js';
import { toMark } from './marks.js';

const MOST_ROWS = 100_000;
const TIME_LIMIT = 500;
/** A pooler that balances reads sends all statements of one text to the same server. */
const PREAMBLE = `SET LOCAL statement_timeout = ${TIME_LIMIT * 2}; SELECT ${ZERO_ON_PRIMARY}; `;

/**
 * Walks back from mark to mark, until the rows or the time run out. The history only lets older entries
 * in Redis be used, so a Postgres that is too busy to give it costs some loads, and holds nothing up.
 */
export async function readHistory(connection: FeedConnection, clock: Clock, upTo: Poll): Promise<History> {
  const query = <Row extends object>(sql: string) =>
    connection.query<Row>(PREAMBLE + sql).catch((error: unknown): Row[] => {
      if (isOutage(error)) return [];
      throw error;
    });
  const giveUpAt = clock.elapsed() + TIME_LIMIT;
  const ofEpoch = `FROM preheat.marks WHERE epoch = ${upTo.epoch}`;
  // Fingerprints are large, and seldom differ from mark to mark.
  const marks = await query<{ snapshot: string; fingerprints: Mark['fingerprints'] | null }>(
    `SELECT snapshot::text, nullif(fingerprints, lag(fingerprints) OVER (ORDER BY position DESC)) AS fingerprints
     ${ofEpoch} AND position < ${upTo.position} ORDER BY position DESC`,
  );
  const steps: History['steps'][number][] = [];
  let start: Mark = upTo;
  let rowsLeft = MOST_ROWS;
  for (const { snapshot, fingerprints } of marks) {
    const earlier = toMark({ snapshot, fingerprints: fingerprints ?? start.fingerprints });
    // No row comes back if the mark was pruned meanwhile, and the changes after it may then be gone too.
    const [step] = await query<{ changes: LoggedChange[] | null }>(
      `SELECT preheat.changes_between(snapshot, ${literals(start.snapshot, rowsLeft)}) AS changes
       ${ofEpoch} AND position = ${earlier.position}`,
    );
    if (!step?.changes) break;
    steps.push({ mark: start, changes: step.changes });
    start = earlier;
    rowsLeft -= step.changes.reduce((rows, { keys }) => rows + (keys?.length ?? 1), 0);
    if (clock.elapsed() > giveUpAt) break;
  }
  return { start, steps: steps.reverse() };
}
