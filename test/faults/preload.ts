import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PROJECT_ROOT } from '../support/index.js';

/** The environment for a service that runs `code` before its own. */
export function preloading(code: string): Record<string, string> {
  return { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` };
}

const JUDGE = pathToFileURL(join(PROJECT_ROOT, 'libs/preheat/dist/esm/cache/judge.js'));

/** No entry's stamp is compared with the changes any more. The product itself has no such switch. */
export const WITHOUT_STAMP_CHECK = preloading(`
  import { Judge } from '${JUDGE.href}';
  Judge.prototype.isUnchanged = () => true;`);

const FEED = pathToFileURL(join(PROJECT_ROOT, 'libs/preheat/dist/esm/freshness/feed.js'));

/** An exact read goes by the last poll, so it is only as fresh as any other. */
export const WITHOUT_EXACT_POLL = preloading(`
  import { Feed } from '${FEED.href}';
  Feed.prototype.hasPolledSince = () => true;`);

/** Left alone, V8 lets garbage pile up for minutes, which would look like a leak or hide one. */
export const COLLECTING_GARBAGE = preloading(`
  import { setFlagsFromString } from 'node:v8';
  import { runInNewContext } from 'node:vm';
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  setInterval(() => collect(), 30_000).unref();`);
