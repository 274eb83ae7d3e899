import { currentLoad } from '../postgres/load-context.js';
import type { Load } from '../postgres/load.js';
import { ContextReads, watchContextReads } from './context-reads.js';
import { inEmptyContexts } from './other-contexts.js';

/** What the loader of one cache class reads of its callers' context. */
export class LoaderContext {
  private readonly reads = new ContextReads();

  constructor(private readonly onNeeded: () => void) {
    watchContextReads();
  }

  get isRead(): boolean {
    return !this.reads.isEmpty;
  }

  needsOwnLoad(): boolean {
    if (!this.reads.areSetHere()) return false;
    this.onNeeded();
    return true;
  }

  async watch<T>(work: () => Promise<T>): Promise<T> {
    const load = currentLoad() as Load;
    try {
      return await inEmptyContexts(() => {
        load.onContextRead = this.reads.listen();
        return work();
      });
    } finally {
      load.onContextRead = undefined;
    }
  }
}
