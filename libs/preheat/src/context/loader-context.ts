import type { ContextGuard } from '../cache/loader-call.js';
import { currentLoad } from '../postgres/load-context.js';
import type { Load } from '../postgres/load.js';
import { ContextReads, type Storage } from './context-reads.js';
import { inEmptyContexts } from './other-contexts.js';

/** What the loader of one cache class reads of its callers' context. */
export class LoaderContext implements ContextGuard {
  isRead = false;
  private readonly reads = new ContextReads();

  constructor(private readonly onNeeded: () => void) {}

  needsOwnLoad(): boolean {
    if (!this.isRead || !this.reads.areSetHere()) return false;
    this.onNeeded();
    return true;
  }

  async watch<T>(work: () => Promise<T>): Promise<T> {
    const load = currentLoad() as Load;
    const onRead = (storage: Storage, unsetValue?: unknown) => {
      if (!load.onContextRead) return;
      this.isRead = true;
      this.reads.add(storage, unsetValue);
    };
    load.onContextRead = onRead;
    try {
      return await inEmptyContexts(onRead, work);
    } finally {
      load.onContextRead = undefined;
    }
  }
}
