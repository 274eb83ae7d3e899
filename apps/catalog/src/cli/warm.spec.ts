import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, jest } from '@jest/globals';
import { warm } from './warm.js';

it('reports what every instance holds, though one hears of the job only after it is done', async () => {
  const job = (state: string, holders: string[]) => ({
    id: '7',
    state,
    total: 1,
    warmed: 1,
    missing: 0,
    failed: 0,
    instances: holders.map((instance) => ({ instance, held: 1, state: 'complete' })),
  });
  const answers = [job('running', []), job('done', ['busy']), job('done', ['busy', 'idle'])];
  const service = createServer(({ url }, response) => {
    response.end(JSON.stringify(url === '/admin/status' ? { instances: [{}, {}] } : answers.shift()));
  });
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  jest.replaceProperty(process, 'env', { ADMIN_TOKEN: 'a-token-for-the-tests-only' });
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const printed = jest.spyOn(console, 'log').mockReturnValue();

  await warm(undefined, { ids: ['1'], url, wait: true }).finally(() => service.close());

  expect(printed).toHaveBeenCalledWith(expect.stringContaining('idle holds 1'));
  jest.restoreAllMocks();
});
