import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PROJECT_ROOT } from '../support/index.js';

/** The environment for a service that runs `code` before its own. */
export function preloading(code: string): Record<string, string> {
  return { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` };
}

const CHANGES = pathToFileURL(join(PROJECT_ROOT, 'libs/preheat/dist/esm/cache/changes.js'));

/** No entry's stamp is compared with the changes any more. The product itself has no such switch. */
export const WITHOUT_STAMP_CHECK = preloading(`
  import { Changes } from '${CHANGES.href}';
  Changes.prototype.isUnchanged = () => true;`);

/** Left alone, V8 lets garbage pile up for minutes, which would look like a leak or hide one. */
export const COLLECTING_GARBAGE = preloading(`
  import { setFlagsFromString } from 'node:v8';
  import { runInNewContext } from 'node:vm';
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  setInterval(() => collect(), 30_000).unref();`);
