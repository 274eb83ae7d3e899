import { setImmediate as nextTurn } from 'node:timers/promises';

const ITEMS_PER_TURN = 1_000;

/** Visits up to `most` items, and yields to the event loop now and then so that reads do not wait. */
export async function inTurns<T>(
  items: Iterable<T>,
  visit: (item: T) => void,
  most = Infinity,
): Promise<void> {
  let visited = 0;
  for (const item of items) {
    visit(item);
    if (++visited >= most) return;
    if (visited % ITEMS_PER_TURN === 0) await nextTurn();
  }
}
