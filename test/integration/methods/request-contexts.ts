import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { type Context, context, propagation, ROOT_CONTEXT } from '@opentelemetry/api';

/** A way to keep a request's tenant, other than an AsyncLocalStorage of the application's own. */
export interface TenantContext {
  as<T>(tenant: string, work: () => T): T;
  tenant(): string | undefined;
  close(): void;
}

export function baggage(): TenantContext {
  const storage = new AsyncLocalStorage<Context>();
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (values, work, self, ...args) => storage.run(values, () => work.apply(self, args)),
    bind: (_, target) => target,
    enable() {
      return this;
    },
    disable() {
      return this;
    },
  });
  return {
    as(value, work) {
      const entries = propagation.createBaggage({ tenant: { value } });
      return context.with(propagation.setBaggage(context.active(), entries), work);
    },
    tenant: () => propagation.getActiveBaggage()?.getEntry('tenant')?.value,
    close: () => context.disable(),
  };
}

/** Works as cls-hooked does: the active values stay in force in a callback that has none of its own. */
export function clsNamespace(): TenantContext {
  const stack: Record<string, string>[] = [];
  const byResource = new Map<number, Record<string, string>>();
  const hook = createHook({
    init: (id) => stack.length > 0 && byResource.set(id, stack.at(-1)!),
    before: (id) => byResource.has(id) && stack.push(byResource.get(id)!),
    after: (id) => byResource.has(id) && stack.pop(),
  }).enable();
  const namespace = {
    get active() {
      return stack.at(-1) ?? null;
    },
    get: (key: string) => stack.at(-1)?.[key],
    bind:
      <T>(work: () => T, values: Record<string, string>) =>
      () => {
        stack.push(values);
        try {
          return work();
        } finally {
          stack.pop();
        }
      },
  };
  Object.assign(process, { namespaces: { request: namespace } });
  return {
    as: (tenant, work) =>
      namespace.bind(work, Object.assign(Object.create(stack.at(-1) ?? null), { tenant }))(),
    tenant: () => namespace.get('tenant'),
    close() {
      hook.disable();
      Reflect.deleteProperty(process, 'namespaces');
    },
  };
}
