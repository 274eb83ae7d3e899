import type { Content } from '../cache/answer.js';
import {
  BUFFER_OVERHEAD,
  type Derived,
  isGlue,
  type Piece,
  ReadyBody,
  unpooled,
} from '../cache/ready-body.js';
import type { MemoryStore } from '../stores/memory.js';
import { Checked, type Part } from './last-check.js';
import { MAX_SINGLE_WRITE } from './outgoing.js';

const COMPOSITION_OVERHEAD = 400;
const PART_OVERHEAD = 70;
const PIECE_OVERHEAD = 30;
/** A join that is recalled this often is worth a copy, while memory is spare. */
const RECALLS_FOR_A_COPY = 8;

/** The entries behind a body: `contents[n]` is what `parts[n]` names, where it was looked up. */
export interface Sources {
  readonly parts: readonly Part[];
  readonly contents: readonly (Content | undefined)[];
}

/** A join whose pieces name parts by their index, so that it holds on to no entry's bytes. */
type Layout = readonly (Piece | Piece<number>)[];

export const hasSpareRoom = ({ bytes, capacity }: MemoryStore) => bytes < capacity / 2;

let serials = 0;
/** Counts down, to keep clear of the entries' serials. */
export const nextSerial = () => --serials;

/** The content of a composed answer, which can be a part of another. */
export class Composed implements Content {
  constructor(
    readonly serial: number,
    readonly body: ReadyBody,
    /** Most answers are only sent, and never asked for these. */
    readonly sources: () => Sources,
  ) {}

  /** Parsed anew each time, so that nothing is kept. */
  get value(): unknown {
    return this.body.type.includes('json') ? (JSON.parse(this.body.bytes.toString()) as unknown) : undefined;
  }
}

/** What memory keeps of a composed body: the body if it was rendered, and only its layout if it was joined. */
export class Composition extends Checked implements Derived {
  readonly serial = nextSerial();
  readonly parts: readonly Part[];
  tag: Derived['tag'];
  compressed: Derived['compressed'] = undefined;
  private recalls = 0;
  private readonly type: string;
  private form: ReadyBody | Layout;

  constructor(
    key: string,
    { parts, contents }: Sources,
    body: ReadyBody,
    private readonly memory: MemoryStore,
  ) {
    super(key, key.length * 2 + parts.length * PART_OVERHEAD + COMPOSITION_OVERHEAD);
    this.parts = parts;
    this.type = body.type;
    this.tag = body.etag;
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

  /** Whether it has its bytes, and needs no part's. */
  get isWhole(): boolean {
    return this.form instanceof ReadyBody;
  }

  filledWith(contents: Sources['contents']): Composed {
    const { form } = this;
    const body = form instanceof ReadyBody ? form : this.join(form, contents);
    return new Composed(this.serial, body, () => ({ parts: this.parts, contents }));
  }

  /** Notes that `body`, its own, was recalled. */
  noteRecall(body: ReadyBody): void {
    if (this.isWhole || ++this.recalls % RECALLS_FOR_A_COPY !== 0) return;
    if (body.length > MAX_SINGLE_WRITE || !hasSpareRoom(this.memory)) return;
    this.form = new ReadyBody(unpooled(body.bytes), body.type);
    this.form.derived = this;
    this.onGrow(body.length + BUFFER_OVERHEAD);
  }

  private join(layout: Layout, contents: Sources['contents']): ReadyBody {
    const pieces = layout.map((piece) =>
      typeof piece.of === 'number'
        ? { of: contents[piece.of]?.body, start: piece.start, end: piece.end }
        : piece,
    );
    const body = new ReadyBody(pieces as Piece[], this.type);
    body.derived = this;
    return body;
  }

  private layOut(pieces: readonly Piece[], contents: Sources['contents']): Layout {
    const indexes = new Map(contents.map((content, index) => [content?.body, index]));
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
