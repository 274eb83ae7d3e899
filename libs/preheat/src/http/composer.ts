import { Injectable } from '@nestjs/common';
import { Answer, type Content, type Source } from '../cache/answer.js';
import { EntryReads } from '../cache/basis.js';
import { Entry } from '../cache/entry.js';
import type { ReadyBody } from '../cache/ready-body.js';
import { Feed } from '../freshness/feed.js';
import { Ghosts } from '../stores/ghosts.js';
import { MemoryStore, type Partition } from '../stores/memory.js';
import { quickHash } from '../stores/quick-hash.js';
import { Clock } from '../time/clock.js';
import { Composed, Composition, hasSpareRoom, nextSerial, type Sources } from './composition.js';
import { LastChecks, type Part } from './last-check.js';

/** A composed answer has the source of its worst part. */
const RANK: Record<Source, number> = { memory: 0, redis: 1, database: 2, stale: 3 };
/** A joined body is kept if it is asked for again before this many others are. */
const RECENT_JOINS = 10_000;
/** A join of so few parts is small, and likely to be asked for again. */
const FEW_PARTS = 8;

const NO_CONTENTS: Content[] = [];

/** Bodies that are made of several answers, such as lists and pages. They are as fresh as their parts. */
@Injectable()
export class Composer {
  private readonly partition: Partition<Composition>;
  private readonly joinedOnce = new Ghosts();
  private readonly lastChecks: LastChecks;

  constructor(
    private readonly memory: MemoryStore,
    entryReads: EntryReads,
    feed: Feed,
    clock: Clock,
  ) {
    this.partition = memory.partition('(compositions)');
    this.lastChecks = new LastChecks(memory, entryReads, feed, clock);
  }

  /**
   * What was last composed under `key`, if each of its parts still has the value that it had.
   * It is marked stale where `read` would give a part marked stale.
   */
  recall<V = never>(key: string): Answer<V> | undefined {
    const composition = this.partition.get(key);
    if (!composition) return undefined;
    if (this.lastChecks.stillHolds(composition)) {
      this.partition.use(composition);
      return new Answer('memory', composition.filledWith(NO_CONTENTS));
    }
    const { parts } = composition;
    const contents: Content[] = [];
    let source: 'memory' | 'stale' = 'memory';
    for (const { cache, id, serial } of parts) {
      let content = cache?.find(id);
      if (!content && (content = cache?.findStale(id))) source = 'stale';
      if (content?.serial !== serial) return undefined;
      contents.push(content);
    }
    // Only now, since a caller who gets nothing goes on to read the parts.
    for (let at = 0; at < parts.length; at++) parts[at]?.cache?.countHit(contents[at] as Content, source);
    if (source === 'memory' && composition.isWhole) this.lastChecks.note(composition, contents as Entry[]);
    this.partition.use(composition);
    const composed = composition.filledWith(contents);
    composition.noteRecall(composed.body);
    return new Answer(source, composed);
  }

  /** Keeps the body until a part's value changes. `key` must cover whatever else `render` reads. */
  compose<V = never>(key: string, parts: readonly Answer<unknown>[], render: () => ReadyBody): Answer<V> {
    let source: Source = 'memory';
    for (const part of parts)
      if (part.source !== source && RANK[part.source] > RANK[source]) source = part.source;
    const known = this.partition.get(key);
    const sources = known && sourcesOf(parts);
    if (sources && known.isMadeOf(sources) && (known.isWhole || !sources.contents.includes(undefined))) {
      this.partition.use(known);
      return new Answer(source, known.filledWith(sources.contents));
    }
    const body = render();
    if (!known && !this.isWorthKeeping(key, body, parts.length, source))
      return new Answer(source, new Composed(nextSerial(), body, () => sourcesOf(parts)));
    return new Answer(source, this.keep(key, sources ?? sourcesOf(parts), body));
  }

  private keep(key: string, sources: Sources, body: ReadyBody): Composed {
    const composition = new Composition(key, sources, body, this.memory);
    this.partition.put(composition, 'new');
    return composition.filledWith(sources.contents);
  }

  /** To keep a body costs more than to join it again, and most batches are never asked for twice. */
  private isWorthKeeping(key: string, body: ReadyBody, parts: number, source: Source): boolean {
    if (!body.pieces || (parts <= FEW_PARTS && hasSpareRoom(this.memory))) return true;
    // Its parts have only just come, and may never be read again.
    if (parts <= FEW_PARTS && source !== 'memory') return false;
    const hash = quickHash(key);
    if (this.joinedOnce.take(hash, RECENT_JOINS)) return true;
    this.joinedOnce.add(hash, RECENT_JOINS);
    return false;
  }
}

/** The entries behind some answers, which may be composed themselves. One that many share is listed once. */
function sourcesOf(answers: readonly Answer<unknown>[]): Sources {
  const parts: Part[] = [];
  const contents: (Content | undefined)[] = [];
  let listed: Set<number> | undefined;
  for (const { content, cache } of answers) {
    if (!(content instanceof Composed)) {
      const { id = '', isAbsent = true } = content instanceof Entry ? content : {};
      parts.push({ serial: content.serial, id, isAbsent, cache, countedAt: -1 });
      contents.push(content);
      continue;
    }
    const inner = content.sources();
    for (const [at, part] of inner.parts.entries()) {
      if ((listed ??= new Set()).has(part.serial)) continue;
      listed.add(part.serial);
      parts.push(part);
      contents.push(inner.contents[at]);
    }
  }
  return { parts, contents };
}
