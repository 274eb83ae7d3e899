import { createHook } from 'node:async_hooks';
import { expect, it } from '@jest/globals';
import { type Context, context, type ContextManager, ROOT_CONTEXT } from '@opentelemetry/api';

it('leaves a caller its OpenTelemetry context, under a manager that pops one after every callback', async () => {
  const stack: Context[] = [];
  const byResource = new Map<number, Context>();
  const hook = createHook({
    init: (id) => stack.length > 0 && byResource.set(id, stack.at(-1)!),
    before: (id) => byResource.has(id) && stack.push(byResource.get(id)!),
    after: () => stack.pop(),
  }).enable();
  context.setGlobalContextManager({
    active: () => stack.at(-1) ?? ROOT_CONTEXT,
    with(values: Context, work: () => unknown) {
      stack.push(values);
      const result = work();
      stack.pop();
      return result;
    },
  } as ContextManager);
  const { outsideLoads } = await import('./load-context.js');
  const callers = ROOT_CONTEXT.setValue(Symbol('tenant'), 'acme');

  const after = context.with(callers, () => (outsideLoads(() => {}), context.active()));
  hook.disable();

  expect(after).toBe(callers);
});
