import { Injectable } from '@nestjs/common';
import { Answer, type Content, type Source } from '../cache/answer.js';
import { Entry } from '../cache/entry.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from '../cache/ready-body.js';
import { Feed } from '../freshness/feed.js';
import type { Stamp } from '../freshness/stamp.js';
import { MemoryStore, type Shelf } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';
import { Clock } from '../time/clock.js';

const BEST_TO_WORST: readonly Source[] = ['memory', 'redis', 'database', 'stale'];
const COMPOSITION_OVERHEAD = 400;
/** A recall does not read the parts. Left unread for long, they would be evicted and miss their refresh on hit. */
const LONGEST_RECALL = 250;

let serials = 0;

class Composition extends Resident implements Content {
  /** Counts down, to keep clear of the entries' serials. */
  readonly serial = --serials;
  readonly value = undefined;
  /** For as long as the feed stays at this stamp, and until this time, no part needs another look. */
  stamp: Stamp | undefined = undefined;
  trustedUntil = 0;

  constructor(
    key: string,
    readonly partSerials: readonly number[],
    readonly body: ReadyBody,
  ) {
    super(
      key,
      body.bytes.length + key.length * 2 + partSerials.length * 8 + BUFFER_OVERHEAD + COMPOSITION_OVERHEAD,
    );
  }
}

/** Bodies that are made of several answers, such as lists and pages. They are as fresh as their parts. */
@Injectable()
export class Composer {
  private readonly shelf: Shelf<Composition>;

  constructor(
    private readonly memory: MemoryStore,
    private readonly feed: Feed,
    private readonly clock: Clock,
  ) {
    this.shelf = memory.shelf('(compositions)');
  }

  /**
   * What was last composed under `key`, if no transaction has finished since, which spares reading the
   * parts. They then count as read only a few times a second, so leave it out where their counts matter.
   */
  recall(key: string): Answer<never> | undefined {
    const { shelf, feed, clock } = this;
    const composition = shelf.get(key);
    if (composition?.stamp !== feed.stamp) return undefined;
    const arrival = clock.elapsedAtMost();
    if (!feed.isCurrent(arrival) || arrival + clock.offset >= composition.trustedUntil) return undefined;
    shelf.use(composition);
    return new Answer('memory', composition);
  }

  /** Renders again only when a part's value has changed. `key` must cover whatever else `render` reads. */
  compose(key: string, parts: readonly Answer<unknown>[], render: () => ReadyBody): Answer<never> {
    let composition = this.shelf.get(key);
    const serialsThen = composition?.partSerials;
    if (
      composition &&
      serialsThen?.length === parts.length &&
      parts.every(({ content }, at) => content.serial === serialsThen[at])
    ) {
      this.shelf.use(composition);
    } else {
      composition = this.keep(key, parts, render());
    }
    this.trust(composition, parts);
    const worst = parts.reduce((rank, { source }) => Math.max(rank, BEST_TO_WORST.indexOf(source)), 0);
    return new Answer(BEST_TO_WORST[worst] ?? 'stale', composition);
  }

  private trust(composition: Composition, parts: readonly Answer<unknown>[]): void {
    const { stamp } = this.feed;
    let until = this.clock.now() + LONGEST_RECALL;
    for (const part of parts) until = Math.min(until, validUntil(part, stamp));
    composition.stamp = stamp;
    composition.trustedUntil = until;
  }

  private keep(key: string, parts: readonly Answer<unknown>[], rendered: ReadyBody): Composition {
    const { bytes, type } = rendered;
    // A slice would keep its whole slab alive, uncounted.
    const body = bytes.length < bytes.buffer.byteLength ? new ReadyBody(unpooled(bytes), type) : rendered;
    const composition = new Composition(
      key,
      parts.map(({ content }) => content.serial),
      body,
    );
    body.onGrow = (grown) => this.memory.grow(composition, grown);
    this.shelf.put(composition, 'new');
    return composition;
  }
}

/** Until when a part needs no other look, if the feed stays at `stamp`. */
function validUntil({ content, source }: Answer<unknown>, stamp: Stamp): number {
  if (source === 'stale' || !(content instanceof Entry)) return 0;
  // A version is checked on every read, and an absence may stand in for an entry that has one.
  if (content.version !== undefined || content.isAbsent) return 0;
  return content.stamp === stamp ? content.endsAt : 0;
}
