import type { ChangeMemory } from './change-memory.js';
import { caselessDigestOf, digestOf, foldCase, keyOfDigest } from './key-spellings.js';
import { LogLine } from './log-line.js';
import type { Column, ColumnKeyType, TriggeredTable } from './schema.js';
import type { Sighting } from './stamp.js';
import { Topic } from './topic.js';
import { tableSql, type Watch } from './watch.js';

/** A table whose changes all reach the feed. */
export interface CoveredTable {
  /** What a `Dependency` calls it. */
  readonly id: string;
  /** The columns whose values are logged. */
  readonly columns: ReadonlySet<string>;
  /** A value as the log spells it, or `undefined` if that is not sure. The feed then remembers that column's keys. */
  toKey(column: string, value: unknown): string | undefined;
}

/** How one topic reads the table's lines. */
interface Reader {
  readonly topic: Topic;
  /** Where its key's parts are among the logged keys. Without them, a change is to every key. */
  readonly parts: readonly number[] | undefined;
  readonly isOfDigests?: boolean;
  readonly isConcerned: (update: LogLine) => boolean;
  readonly isHidden: (update: LogLine) => boolean;
}

const always = () => true;
const never = () => false;

/** Turns the lines that one table's trigger logs into changes to its watches, and to each of its key columns. */
export class TableLog implements CoveredTable {
  readonly id: string;
  readonly anyRow: Topic;
  columns: ReadonlySet<string> = new Set();
  isIntact = false;
  private readonly byColumn = new Map<string, Topic>();
  private readers: readonly Reader[] = [];

  constructor(
    public table: TriggeredTable,
    private readonly memory: ChangeMemory,
  ) {
    this.id = tableSql(table);
    this.anyRow = new Topic(this.id, memory);
  }

  get topics(): Topic[] {
    return this.readers.map(({ topic }) => topic);
  }

  /** For a column whose values are not logged, gives the topic in which a change to any row counts. */
  topicOf(column: string | undefined): Topic {
    return (column === undefined ? undefined : this.byColumn.get(column)) ?? this.anyRow;
  }

  toKey(name: string, value: unknown): string | undefined {
    this.byColumn.get(name)?.demand.noteAsked();
    const keyType = this.columns.has(name) ? this.column(name)?.keyType : undefined;
    const isPrintable = typeof value === 'string' || typeof value === 'bigint' || Number.isSafeInteger(value);
    const key = keyType && isPrintable ? PRINTERS[familyOf(keyType)](String(value)) : undefined;
    return keyType === 'citext' && this.digests.includes(name) && /\P{ASCII}/u.test(key ?? '')
      ? undefined
      : key;
  }

  /** Keeps the changes recorded so far. If DDL has altered the table, `Topics.apply` voids its topics. */
  describe(table: TriggeredTable, watches: ReadonlyMap<Watch, Topic>): void {
    this.table = table;
    this.isIntact = table.parts.every(({ state }) => state === 'A');
    this.columns = new Set([...table.layout.keys, ...this.digests].filter((name) => this.canNameRows(name)));
    for (const name of this.byColumn.keys()) if (!this.columns.has(name)) this.byColumn.delete(name);

    const ofWatches = [...watches].map(([watch, topic]) => this.readerOf(watch, topic));
    const ofColumns = [...this.columns].map((name) => {
      const topic = this.byColumn.get(name) ?? new Topic(`${this.id}.${name}`, this.memory);
      this.byColumn.set(name, topic);
      return { topic, ...this.keyIn(name, topic), isConcerned: always, isHidden: never };
    });
    const ofAnyRow = { topic: this.anyRow, parts: undefined, isConcerned: always, isHidden: never };
    this.readers = [...ofWatches, ...ofColumns, ofAnyRow];
  }

  /** `texts` are the log's lines, or `null` if the trigger could not tell which rows changed. */
  record(texts: readonly string[] | null, sighting: Sighting): void {
    const lines = texts?.map((text) => LogLine.parse(text, this.table.layout));
    if (lines?.every((line) => line !== undefined)) {
      for (const reader of this.readers) read(lines, reader, sighting);
    } else {
      for (const { topic } of this.readers) topic.record(null, true, sighting);
    }
  }

  /** A watch that the trigger has no flags for is still kept fresh: any change to a row counts. */
  private readerOf(watch: Watch, topic: Topic): Reader {
    const { layout, columns } = this.table;
    const parts = this.partsOf(watch.by, topic);
    const at = layout.watches.indexOf(watch.name);
    const counts = (name: string) => (watch.columns?.includes(name) ?? true) && !watch.ignored.includes(name);
    const hasFlags = at >= 0 && !columns.some(({ name, isVirtual }) => isVirtual && counts(name));
    const hidesRows = Object.keys(watch.visible).length > 0;
    if (!hasFlags) return { topic, parts, isConcerned: always, isHidden: () => hidesRows };

    const keys = layout.keys.flatMap((name, index) => (counts(name) || parts?.includes(index) ? index : []));
    const isSameWithoutFlag = watch.columns !== undefined;
    return {
      topic,
      parts,
      isConcerned: (line) =>
        !(line.isSameFor(at) ?? isSameWithoutFlag) || keys.some((key) => line.hasChanged(key)),
      isHidden: hidesRows ? (line) => !line.isVisibleFor(at) : never,
    };
  }

  private get digests(): readonly string[] {
    return this.table.layout.digests ?? [];
  }

  private keyIn(name: string, topic: Topic): Pick<Reader, 'parts' | 'isOfDigests'> {
    const at = this.digests.indexOf(name);
    if (at < 0) return { parts: this.partsOf([name], topic) };
    topic.readKeysFrom([name], this.column(name)?.keyType === 'citext' ? caselessDigestOf : digestOf);
    return { parts: [this.table.layout.keys.length + at], isOfDigests: true };
  }

  private partsOf(names: readonly string[], topic: Topic): number[] | undefined {
    const areLogged =
      names.length > 0 && names.every((name) => this.columns.has(name) && !this.digests.includes(name));
    const ignoresCase = names.some((name) => this.column(name)?.keyType === 'citext');
    topic.readKeysFrom(areLogged ? names : undefined, ignoresCase ? foldCase : undefined);
    return areLogged ? names.map((name) => this.table.layout.keys.indexOf(name)) : undefined;
  }

  /** Whether equal values still print alike, and as they did when the trigger was installed. */
  private canNameRows(name: string): boolean {
    const column = this.column(name);
    const installedAs = this.table.layout.columns[name]?.keyType;
    if (!column?.keyType || !installedAs) return false;
    if (this.digests.includes(name) && (column.keyType === 'citext') !== (installedAs === 'citext'))
      return false;
    return column.isDeterministic && !column.isVirtual && familyOf(column.keyType) === familyOf(installedAs);
  }

  private column(name: string): Column | undefined {
    return this.table.columns.find((column) => column.name === name);
  }
}

function read(lines: readonly LogLine[], reader: Reader, sighting: Sighting): void {
  const { topic, parts } = reader;
  const changed: string[] = [];
  const gone: string[] = [];
  for (const line of lines) {
    const isUpdate = line.hadRow && line.hasRow;
    if (isUpdate && !reader.isConcerned(line)) continue;
    const before = line.hadRow ? keyOf(line, 'oldValue', reader) : undefined;
    const after = line.hasRow ? keyOf(line, 'newValue', reader) : undefined;
    const isGone = before !== undefined && (before !== after || reader.isHidden(line));
    if (isGone) gone.push(before);
    if (after !== undefined && !(isGone && before === after)) changed.push(after);
  }
  if (gone.length > 0) topic.record(parts ? gone : null, true, sighting);
  if (changed.length > 0) topic.record(parts ? changed : null, false, sighting);
}

/** In the same form as `Keys.toId` gives. */
function keyOf(line: LogLine, side: 'oldValue' | 'newValue', { parts = [], isOfDigests }: Reader): string {
  if (parts.length > 1) return JSON.stringify(parts.map((part) => line[side](part)));
  const key = (parts[0] === undefined ? null : line[side](parts[0])) ?? '';
  return isOfDigests ? keyOfDigest(key) : key;
}

const familyOf = (type: ColumnKeyType) =>
  type === 'uuid' ? type : type === 'text' || type === 'citext' ? 'text' : 'number';

const PRINTERS: Record<ReturnType<typeof familyOf>, (text: string) => string | undefined> = {
  number: (text) => (/^-?\d{1,30}$/.test(text) ? String(BigInt(text)) : undefined),
  uuid: (text) => (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text) ? text.toLowerCase() : undefined),
  // A lone surrogate would reach Postgres as another character.
  text: (text) => (/\p{Surrogate}/u.test(text) ? undefined : text),
};
