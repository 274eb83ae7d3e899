import { AsyncLocalStorage } from 'node:async_hooks';
import 'nestjs-preheat';

export const tenant = new AsyncLocalStorage<string>();
export const boundTenant = tenant.getStore.bind(tenant);
