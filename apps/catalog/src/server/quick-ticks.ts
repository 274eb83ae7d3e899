// Node's HTTP server queues several ticks for each request. A full garbage collection that finds no tick
// alive drops their hidden class, and from then on V8 builds each one the slow way, which makes a hit a
// tenth dearer. One tick that lives for good prevents it, if this module is loaded early.
import { executionAsyncResource } from 'node:async_hooks';

/** Exported so that it outlives this module's scope. */
export const keptTicks: object[] = [];

process.nextTick(() => keptTicks.push(executionAsyncResource()));
