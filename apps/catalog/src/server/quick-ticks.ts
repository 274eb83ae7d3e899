import { executionAsyncResource } from 'node:async_hooks';

const kept: object[] = [];

/**
 * Node's HTTP server queues several ticks for each request. A full garbage collection that finds no
 * tick alive drops their hidden class, and from then on V8 builds each tick the slow way, which costs
 * a hit about a tenth more. One tick that lives for good prevents it, if it is made early.
 */
export function keepTicksQuick(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}
