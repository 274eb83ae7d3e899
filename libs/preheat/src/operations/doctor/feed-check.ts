import type { Instance } from '../admin/fleet-board.js';
import type { Feed } from '../../freshness/feed.js';
import type { Clock } from '../../time/clock.js';
import { type Finding, findingsOf } from './finding.js';

const POLLS = 3;

export const MEND_FEED =
  'Check the feed’s address and its way to Postgres. Behind a busy pooler, give it a direct connection.';

/** Times the best of a few polls from here, and reports the instances that say their own feed is down. */
export async function checkFeed(
  feed: Feed,
  others: readonly Instance[],
  maxStaleness: number,
  clock: Clock,
): Promise<Finding[]> {
  const { ok, warning, fault } = findingsOf('feed');
  const cutOff = others
    .filter((instance) => !instance.feed.isUp)
    .map(({ name, feed: { lag } }) => fault(`The feed of ${name} is down, and ${lag} ms behind.`, MEND_FEED));

  let best = Infinity;
  for (let poll = 0; poll < POLLS; poll++) {
    const startedAt = clock.elapsed();
    await feed.catchUp();
    if (feed.failure !== undefined) return [fault(`The feed is down: ${feed.failure}`, MEND_FEED), ...cutOff];
    best = Math.min(best, clock.elapsed() - startedAt);
  }
  const summary = `A poll takes ${best.toFixed(1)} ms, against a bound of ${maxStaleness} ms`;
  // A poll is good until the bound has passed since it began, so two in a row must fit within the bound.
  const own =
    best * 2 < maxStaleness
      ? ok(`${summary}.`)
      : warning(`${summary}, so reads will wait for polls.`, 'Move closer to Postgres, or raise the bound.');
  return [own, ...cutOff];
}
