import type { Query } from '../postgres/postgres.js';
import type { BacklogReader, LoggedChange, Poll } from './change-log.js';
import { literals } from './feed-connection.js';
import { committedBetween } from './sql/change-log-sql.js';

/** A slice takes a few milliseconds to record. */
const ROWS_PER_SLICE = 500;
/** With more rows, every key of the topic counts as changed. That is cheaper than reading them all. */
const MOST_ROWS_OF_A_TOPIC = 500_000;

interface Row {
  topic: string;
  key: string | null;
  gone: boolean;
}

/** `query` must run in one transaction, which the cursor lives in. */
export async function readBacklog(query: Query, from: Poll, to: Poll, reader: BacklogReader): Promise<void> {
  const rows = committedBetween(literals(from.snapshot), literals(to.snapshot));
  const topics = await query<{ topic: string; isTooLarge: boolean; xid: string }>(
    `SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
     SELECT topic, count(*) > ${MOST_ROWS_OF_A_TOPIC} AS "isTooLarge", max(xid::text::bigint) AS xid FROM (${rows}) backlog GROUP BY topic`,
  );
  reader.expect(topics.map(({ topic }) => topic));
  const xid = Math.max(0, ...topics.map((topic) => Number(topic.xid)));
  const tooLarge = topics.filter(({ isTooLarge }) => isTooLarge).map(({ topic }) => topic);
  reader.take(tooLarge.map((topic) => ({ topic, keys: null, gone: true, xid })));

  if (tooLarge.length < topics.length) {
    await query(`DECLARE backlog NO SCROLL CURSOR FOR
      SELECT topic, key, gone FROM (${rows}) backlog WHERE topic <> ALL (ARRAY[${literals(...tooLarge)}]::text[])`);
    for (let count = ROWS_PER_SLICE; count === ROWS_PER_SLICE;) {
      reader.signal.throwIfAborted();
      const slice = await query<Row>(`FETCH ${ROWS_PER_SLICE} FROM backlog`);
      reader.take(toChanges(slice, xid));
      count = slice.length;
    }
  }

  // Checked last: if the log is not pruned past `from` now, it was not during any read above.
  const floors = await query(
    `SELECT FROM preheat.marks WHERE epoch = ${from.epoch} AND position <= ${from.position} LIMIT 1`,
  );
  if (floors.length === 0) throw new Error('The log was pruned meanwhile.');
}

function toChanges(rows: readonly Row[], xid: number): LoggedChange[] {
  const changes = new Map<string, LoggedChange & { keys: string[] | null }>();
  for (const { topic, key, gone } of rows) {
    const id = gone ? `gone ${topic}` : `kept ${topic}`;
    const change = changes.get(id) ?? { topic, keys: [], gone, xid };
    changes.set(id, change);
    if (key === null) change.keys = null;
    else change.keys?.push(key);
  }
  return [...changes.values()];
}
