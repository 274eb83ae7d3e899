import type { Poll } from './change-log.js';

/**
 * Makes a poll that was asked from one cursor follow a later one, which a poll that overlapped it has left:
 *
 *     A and B are both asked from 100 → A is applied, at 103 → B comes back, with the changes from 100 to 105
 *
 * `undefined` if A found DDL, or either found a new epoch or too many changes. B must then be asked again.
 */
export function rebase(poll: Poll, asked: Poll | undefined, cursor: Poll | undefined): Poll | undefined {
  if (!cursor || cursor.epoch !== asked?.epoch || cursor.schema !== asked.schema) return undefined;
  if (typeof poll.changes === 'string') return undefined;
  const { schema, fingerprints, checkedAt } = poll;
  if (poll.position <= cursor.position) return { ...cursor, schema, fingerprints, checkedAt, changes: [] };
  const wereOpen = new Set(cursor.snapshot.split(':')[2]?.split(','));
  return {
    ...poll,
    changes: poll.changes.filter(({ xid }) => xid >= cursor.xmax || wereOpen.has(String(xid))),
  };
}
