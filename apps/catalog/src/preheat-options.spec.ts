import { expect, it } from '@jest/globals';
import { loadConfig } from './config.js';
import { preheatOptions } from './preheat-options.js';

it.each([
  ['REFRESH_CRON', 'every 5 minutes'],
  ['REFRESH_CRON', '0 0 0 31 2 *'],
  ['REFRESH_TIME_ZONE', 'Shanghai'],
])('names %s when it is "%s"', (name, value) => {
  expect(() => preheatOptions(loadConfig({ [name]: value }))).toThrow(name);
});
