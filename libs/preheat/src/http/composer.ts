import { Injectable } from '@nestjs/common';
import { Answer, type Content, type Source } from '../cache/answer.js';
import { Entry } from '../cache/entry.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from '../cache/ready-body.js';
import { Ghosts } from '../stores/ghosts.js';
import { MemoryStore, type Shelf } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';

const BEST_TO_WORST: readonly Source[] = ['memory', 'redis', 'database', 'stale'];
const COMPOSITION_OVERHEAD = 400;
const PART_OVERHEAD = 80;
/** A joined body is kept if it is asked for again before this many others are. */
const RECENT_JOINS = 10_000;

/** Enough to find a part again and to tell whether it has changed, without keeping it alive. */
interface Part {
  readonly serial: number;
  readonly id: string;
  readonly cache: Answer<unknown>['cache'];
}

let serials = 0;

class Composition extends Resident implements Content {
  /** Counts down, to keep clear of the entries' serials. */
  readonly serial = --serials;
  readonly value = undefined;

  constructor(
    key: string,
    readonly parts: readonly Part[],
    readonly body: ReadyBody,
  ) {
    const overhead = parts.length * PART_OVERHEAD + BUFFER_OVERHEAD + COMPOSITION_OVERHEAD;
    super(key, body.bytes.length + key.length * 2 + overhead);
  }

  isMadeOf(answers: readonly Answer<unknown>[]): boolean {
    const { parts } = this;
    return (
      parts.length === answers.length &&
      parts.every(({ serial }, at) => serial === answers[at]?.content.serial)
    );
  }
}

/** Bodies that are made of several answers, such as lists and pages. They are as fresh as their parts. */
@Injectable()
export class Composer {
  private readonly shelf: Shelf<Composition>;
  private readonly joinedOnce = new Ghosts();

  constructor(private readonly memory: MemoryStore) {
    this.shelf = memory.shelf('(compositions)');
  }

  /** What was last composed under `key`, if each of its parts is a memory hit with the value that it had. */
  recall(key: string): Answer<never> | undefined {
    const composition = this.shelf.get(key);
    if (!composition?.parts.every(({ cache, id, serial }) => cache?.hit(id, false)?.serial === serial))
      return undefined;
    // Only now, since a caller who gets nothing goes on to read the parts.
    for (const { cache, id } of composition.parts) cache?.hit(id);
    this.shelf.use(composition);
    return new Answer('memory', composition);
  }

  /** Keeps the body until a part's value changes. `key` must cover whatever else `render` reads. */
  compose(key: string, parts: readonly Answer<unknown>[], render: () => ReadyBody): Answer<never> {
    const worst = parts.reduce((rank, { source }) => Math.max(rank, BEST_TO_WORST.indexOf(source)), 0);
    const source = BEST_TO_WORST[worst] ?? 'stale';
    const known = this.shelf.get(key);
    if (known?.isMadeOf(parts)) {
      this.shelf.use(known);
      return new Answer(source, known);
    }
    const body = render();
    if (known || this.isWorthKeeping(key, body)) return new Answer(source, this.keep(key, parts, body));
    return new Answer(source, { serial: --serials, body, value: undefined });
  }

  /** To keep a body costs more than to join it again, and most batches are never asked for twice. */
  private isWorthKeeping(key: string, body: ReadyBody): boolean {
    if (!body.isJoined || this.joinedOnce.take(key, RECENT_JOINS)) return true;
    this.joinedOnce.add(key, RECENT_JOINS);
    return false;
  }

  private keep(key: string, answers: readonly Answer<unknown>[], rendered: ReadyBody): Composition {
    const { bytes, type } = rendered;
    // A slice would keep its whole slab alive, uncounted.
    const body = bytes.length < bytes.buffer.byteLength ? new ReadyBody(unpooled(bytes), type) : rendered;
    const parts = answers.map(({ content, cache }) => ({
      serial: content.serial,
      id: content instanceof Entry ? content.id : '',
      cache,
    }));
    const composition = new Composition(key, parts, body);
    body.onGrow = (grown) => this.memory.grow(composition, grown);
    this.shelf.put(composition, 'new');
    return composition;
  }
}
