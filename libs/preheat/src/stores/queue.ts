/** Something that memory holds. It is its own list node, which saves an object and a hop for each. */
export abstract class Resident {
  queue: Queue | undefined = undefined;
  older: Resident | undefined = undefined;
  newer: Resident | undefined = undefined;
  partition: { readonly seed: number; forget(id: string): void } | undefined = undefined;
  /** Recent reads, up to a small limit. */
  uses = 0;

  constructor(
    readonly id: string,
    /** In bytes, overheads included. */
    public size: number,
  ) {}
}

/** First in, first out, with removal from the middle. */
export class Queue {
  oldest: Resident | undefined;
  private newest: Resident | undefined;
  bytes = 0;
  count = 0;

  push(resident: Resident): void {
    this.insert(resident, this.newest, undefined);
  }

  /** `successor` takes the place of `resident`, which leaves. */
  replace(resident: Resident, successor: Resident): void {
    const { older, newer } = resident;
    this.remove(resident);
    this.insert(successor, older, newer);
  }

  remove(resident: Resident): void {
    this.link(resident.older, resident.newer);
    resident.queue = resident.older = resident.newer = undefined;
    this.bytes -= resident.size;
    this.count--;
  }

  private insert(resident: Resident, older: Resident | undefined, newer: Resident | undefined): void {
    this.link(older, resident);
    this.link(resident, newer);
    resident.queue = this;
    this.bytes += resident.size;
    this.count++;
  }

  private link(older: Resident | undefined, newer: Resident | undefined): void {
    if (older) older.newer = newer;
    else this.oldest = newer;
    if (newer) newer.older = older;
    else this.newest = older;
  }
}
