import { Injectable } from '@nestjs/common';
import { Answer, type Content, type Source } from '../cache/answer.js';
import { Entry } from '../cache/entry.js';
import {
  BUFFER_OVERHEAD,
  type Derived,
  isGlue,
  type Piece,
  ReadyBody,
  unpooled,
} from '../cache/ready-body.js';
import { Ghosts } from '../stores/ghosts.js';
import { MemoryStore, type Partition } from '../stores/memory.js';
import { Resident } from '../stores/queue.js';

const BEST_TO_WORST: readonly Source[] = ['memory', 'redis', 'database', 'stale'];
const COMPOSITION_OVERHEAD = 350;
const PART_OVERHEAD = 60;
const PIECE_OVERHEAD = 30;
/** A joined body is kept if it is asked for again before this many others are. */
const RECENT_JOINS = 10_000;

/** Enough to find an entry again and to tell whether it has changed, without keeping it alive. */
interface Part {
  readonly serial: number;
  readonly id: string;
  readonly cache: Answer<unknown>['cache'];
}

/** The entries behind a body: `contents[n]` is what `parts[n]` names. */
interface Sources {
  readonly parts: readonly Part[];
  readonly contents: readonly Content[];
}

/** A join whose pieces name parts by their index, so that it holds on to no entry's bytes. */
type Layout = readonly (Piece | Piece<number>)[];

let serials = 0;

/** The content of a composed answer, which can be a part of another. */
class Composed implements Content, Sources {
  constructor(
    readonly serial: number,
    readonly body: ReadyBody,
    readonly parts: readonly Part[],
    readonly contents: readonly Content[],
  ) {}

  /** Parsed anew each time, so that nothing is kept. */
  get value(): unknown {
    return this.body.type.includes('json') ? (JSON.parse(this.body.bytes.toString()) as unknown) : undefined;
  }
}

/** What memory keeps of a composed body: the body if it was rendered, and only its layout if it was joined. */
class Composition extends Resident implements Derived {
  /** Counts down, to keep clear of the entries' serials. */
  readonly serial = --serials;
  readonly parts: readonly Part[];
  tag: Derived['tag'];
  compressed: Derived['compressed'] = undefined;
  private readonly type: string;
  private readonly form: ReadyBody | Layout;

  constructor(
    key: string,
    { parts, contents }: Sources,
    body: ReadyBody,
    private readonly memory: MemoryStore,
  ) {
    super(key, key.length * 2 + parts.length * PART_OVERHEAD + COMPOSITION_OVERHEAD);
    this.parts = parts;
    this.type = body.type;
    this.tag = body.tag;
    this.form = body.pieces ? this.layOut(body.pieces, contents) : this.hold(body);
    if (this.form instanceof ReadyBody) this.form.derived = this;
  }

  onGrow(bytes: number): void {
    this.memory.grow(this, bytes);
  }

  isMadeOf({ parts }: Sources): boolean {
    return (
      parts.length === this.parts.length && parts.every(({ serial }, at) => serial === this.parts[at]?.serial)
    );
  }

  filledWith(contents: readonly Content[]): Composed {
    const { form } = this;
    const body = form instanceof ReadyBody ? form : this.join(form, contents);
    return new Composed(this.serial, body, this.parts, contents);
  }

  private join(layout: Layout, contents: readonly Content[]): ReadyBody {
    const pieces = layout.map((piece) =>
      typeof piece.of === 'number'
        ? { of: contents[piece.of]?.body, start: piece.start, end: piece.end }
        : piece,
    );
    const body = new ReadyBody(pieces as Piece[], this.type);
    body.derived = this;
    return body;
  }

  private layOut(pieces: readonly Piece[], contents: readonly Content[]): Layout {
    const indexes = new Map(contents.map(({ body }, index) => [body, index]));
    this.size += pieces.length * PIECE_OVERHEAD;
    return pieces.map((piece) => {
      const { of, start, end } = piece;
      const index = indexes.get(of);
      if (index !== undefined) return { of: index, start, end };
      return isGlue(of) ? piece : { of: this.hold(of), start, end };
    });
  }

  private hold({ bytes, type, tag }: ReadyBody): ReadyBody {
    this.size += bytes.length + BUFFER_OVERHEAD;
    // A slice would keep its whole slab alive, uncounted.
    return new ReadyBody(bytes.length < bytes.buffer.byteLength ? unpooled(bytes) : bytes, type, tag);
  }
}

/** Bodies that are made of several answers, such as lists and pages. They are as fresh as their parts. */
@Injectable()
export class Composer {
  private readonly partition: Partition<Composition>;
  private readonly joinedOnce = new Ghosts();

  constructor(private readonly memory: MemoryStore) {
    this.partition = memory.partition('(compositions)');
  }

  /** What was last composed under `key`, if each of its parts is a memory hit with the value that it had. */
  recall<V = never>(key: string): Answer<V> | undefined {
    const composition = this.partition.get(key);
    if (!composition) return undefined;
    const contents: Content[] = [];
    for (const { cache, id, serial } of composition.parts) {
      const content = cache?.find(id);
      if (content?.serial !== serial) return undefined;
      contents.push(content);
    }
    // Only now, since a caller who gets nothing goes on to read the parts.
    contents.forEach((content, at) => composition.parts[at]?.cache?.countHit(content));
    this.partition.use(composition);
    return new Answer('memory', composition.filledWith(contents));
  }

  /** Keeps the body until a part's value changes. `key` must cover whatever else `render` reads. */
  compose<V = never>(key: string, parts: readonly Answer<unknown>[], render: () => ReadyBody): Answer<V> {
    const worst = parts.reduce((rank, { source }) => Math.max(rank, BEST_TO_WORST.indexOf(source)), 0);
    const source = BEST_TO_WORST[worst] ?? 'stale';
    const sources = sourcesOf(parts);
    const known = this.partition.get(key);
    if (known?.isMadeOf(sources)) {
      this.partition.use(known);
      return new Answer(source, known.filledWith(sources.contents));
    }
    const body = render();
    if (!known && !this.isWorthKeeping(key, body))
      return new Answer(source, new Composed(--serials, body, sources.parts, sources.contents));

    const composition = new Composition(key, sources, body, this.memory);
    this.partition.put(composition, 'new');
    return new Answer(source, composition.filledWith(sources.contents));
  }

  /** To keep a body costs more than to join it again, and most batches are never asked for twice. */
  private isWorthKeeping(key: string, body: ReadyBody): boolean {
    if (!body.pieces || this.joinedOnce.take(key, RECENT_JOINS)) return true;
    this.joinedOnce.add(key, RECENT_JOINS);
    return false;
  }
}

/** The entries behind some answers, which may be composed themselves. One that many share is listed once. */
function sourcesOf(answers: readonly Answer<unknown>[]): Sources {
  const parts: Part[] = [];
  const contents: Content[] = [];
  const shared = new Set<Content>();
  for (const { content, cache } of answers) {
    if (!(content instanceof Composed)) {
      parts.push({ serial: content.serial, id: content instanceof Entry ? content.id : '', cache });
      contents.push(content);
      continue;
    }
    content.contents.forEach((inner, at) => {
      if (shared.has(inner)) return;
      shared.add(inner);
      parts.push(content.parts[at] as Part);
      contents.push(inner);
    });
  }
  return { parts, contents };
}
