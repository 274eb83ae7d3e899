import { Injectable } from '@nestjs/common';
import { Answer, type Content, type Source } from '../cache/answer.js';
import { BUFFER_OVERHEAD, ReadyBody, unpooled } from '../cache/ready-body.js';
import { MemoryStore, type Shelf } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';

const BEST_TO_WORST: readonly Source[] = ['memory', 'redis', 'database', 'stale'];
const COMPOSITION_OVERHEAD = 400;

let serials = 0;

class Composition extends Resident implements Content {
  /** Counts down, to keep clear of the entries' serials. */
  readonly serial = --serials;
  readonly value = undefined;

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

  constructor(private readonly memory: MemoryStore) {
    this.shelf = memory.shelf('(compositions)');
  }

  /** Renders again only when a part has been reloaded. `key` must cover whatever else `render` reads. */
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
    const worst = parts.reduce((rank, { source }) => Math.max(rank, BEST_TO_WORST.indexOf(source)), 0);
    return new Answer(BEST_TO_WORST[worst] ?? 'stale', composition);
  }

  private keep(key: string, parts: readonly Answer<unknown>[], { bytes, type }: ReadyBody): Composition {
    const body = new ReadyBody(bytes.length < bytes.buffer.byteLength ? unpooled(bytes) : bytes, type);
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
