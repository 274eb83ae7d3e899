import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, it, jest } from '@jest/globals';
import {
  type Context,
  context,
  type ContextManager,
  createContextKey,
  ROOT_CONTEXT,
} from '@opentelemetry/api';
import pg from 'pg';
import { cleanUpLater, fleetOf, itemCache } from './fleet.js';

const SUPPRESS_TRACING = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

it("tells OpenTelemetry's pg instrumentation to skip polls and chores, and not loads", async () => {
  const storage = new AsyncLocalStorage<Context>();
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (values, work, self, ...given) => storage.run(values, () => work.apply(self, given)),
    disable() {},
  } as ContextManager);
  cleanUpLater(async () => context.disable());
  const traced: boolean[] = [];
  // oxlint-disable-next-line typescript/unbound-method
  const { query } = pg.Client.prototype;
  const spy = jest.spyOn(pg.Client.prototype, 'query').mockImplementation(function (
    this: pg.Client,
    ...given
  ) {
    traced.push(context.active().getValue(SUPPRESS_TRACING) !== true);
    return query.apply(this, given);
  });
  cleanUpLater(async () => spy.mockRestore());
  const { cache, catchUp, runJob } = await (await fleetOf(itemCache())).start();
  traced.length = 0;

  await catchUp();
  await runJob('log pruning');
  expect(new Set(traced)).toEqual(new Set([false]));
  await cache.get(1);
  expect(traced).toContain(true);
});
