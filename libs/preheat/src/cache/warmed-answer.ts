import type { Answer } from './answer.js';
import { Format } from './codec.js';
import type { Entry } from './entry.js';
import type { ReadPath } from './read-path.js';
import type { ReadyBody } from './ready-body.js';
import { FIRST, textOf } from './record.js';

/** For an entry that only gives its value, and is never judged. */
const NO_STAMP = { epoch: 0, position: 0, xmin: 0 };

/** What `afterWarmup` is given. A look at its `json` leaves the entry packed. */
export class WarmedAnswer implements Answer<unknown> {
  readonly source = 'memory';
  private entry: Entry | undefined = undefined;

  constructor(
    readonly cache: ReadPath,
    private readonly id: string,
    private readonly record: Buffer,
  ) {}

  /** Memory's own entry, unless that has another value or was dropped already. */
  get content(): Entry {
    if (this.entry) return this.entry;
    const { memory, redis } = this.cache;
    const [held, warmed] = [memory.get(this.id), redis.entryOf(this.id, NO_STAMP, this.record)];
    return (this.entry = held?.hasSameValueAs(warmed) ? held : warmed);
  }

  get body(): ReadyBody | undefined {
    return this.content.body;
  }

  get json(): Buffer | undefined {
    return this.record[FIRST.format] === Format.json ? textOf(this.record) : this.content.json;
  }

  get value(): unknown {
    return this.content.value;
  }
}
