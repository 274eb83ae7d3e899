import { expect, it, jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';

it('wraps Node’s own getStore, however many times a test runner loads the library', async () => {
  const load = async () => {
    jest.resetModules();
    (await import('./context-reads.js')).watchContextReads();
    const { plainGetStore } = await import('../postgres/load-context.js');
    return { wrapped: plainGetStore, wrapper: Reflect.get(AsyncLocalStorage.prototype, 'getStore') };
  };

  const [first, second] = [await load(), await load()];

  expect(second.wrapper).not.toBe(first.wrapper);
  expect(second.wrapped).toBe(first.wrapped);
});

it('leaves Node as it was once the modules have loaded, if none has a cache class or a kept result', async () => {
  const before = Reflect.get(AsyncLocalStorage.prototype, 'getStore');
  jest.resetModules();

  await import('./context-reads.js');
  await new Promise(setImmediate);

  expect(Reflect.get(AsyncLocalStorage.prototype, 'getStore')).toBe(before);
});
