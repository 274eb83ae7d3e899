import { Injectable } from '@nestjs/common';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';
import { type Client, cutOff, followProgress } from './clients.js';

const MAX_BYTES = 64 * 1024 * 1024;
/** When room is short, a client that has read nothing for this long gives way. */
const PATIENCE_MS = 1_000;
const SWEEP_MS = 500;

interface Reader {
  readonly progress: () => number;
  sent: number;
  stalledSince: number;
  readonly releases: Set<() => void>;
}

/**
 * What clients have asked for and not yet read. It stays in memory whatever the caches evict, so it
 * has a limit of its own. Bytes that several answers share count once.
 */
@Injectable()
export class UnreadAnswers {
  private bytes = 0;
  private cancelSweep: (() => void) | undefined;
  private readonly readers = new Map<Client, Reader>();
  private readonly buffers = new Map<ArrayBufferLike, number>();

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  /** An answer of any length has room while no other is unread. */
  makeRoom(chunks: readonly Buffer[] = []): boolean {
    const added = [...buffersOf(chunks)].filter((buffer) => !this.buffers.has(buffer));
    const needed = added.reduce((sum, { byteLength }) => sum + byteLength, 0);
    const fits = () => this.bytes + needed <= MAX_BYTES || (this.bytes < MAX_BYTES / 8 && needed > 0);
    if (!fits()) this.endStalled(PATIENCE_MS, fits);
    return fits();
  }

  /** Counts the chunks and `overhead` until the returned function is called, or the connection ends. */
  hold(client: Client, chunks: readonly Buffer[], overhead: number): () => void {
    if (client.destroyed) return () => {};
    const { releases } = this.readers.get(client) ?? this.watch(client);
    const buffers = buffersOf(chunks);
    const release = () => {
      if (releases.delete(release)) this.count(buffers, overhead, -1);
    };
    releases.add(release);
    this.count(buffers, overhead, 1);
    return release;
  }

  /** Runs for as long as there are readers. */
  private readonly sweep = (): void => {
    this.cancelSweep = this.clock.after(SWEEP_MS, this.sweep);
    this.endStalled(this.settings.http.stallTimeout, () => false);
    if (this.bytes > MAX_BYTES) this.makeRoom();
  };

  private watch(client: Client): Reader {
    const progress = followProgress(client);
    const reader = { progress, sent: NaN, stalledSince: Infinity, releases: new Set<() => void>() };
    this.readers.set(client, reader);
    this.cancelSweep ??= this.clock.after(SWEEP_MS, this.sweep);
    client.once('close', () => this.forget(client));
    return reader;
  }

  private forget(client: Client): void {
    for (const release of this.readers.get(client)?.releases ?? []) release();
    this.readers.delete(client);
    if (this.readers.size > 0) return;
    this.cancelSweep?.();
    this.cancelSweep = undefined;
  }

  private count(buffers: ReadonlySet<ArrayBufferLike>, overhead: number, change: 1 | -1): void {
    this.bytes += overhead * change;
    for (const buffer of buffers) {
      const before = this.buffers.get(buffer) ?? 0;
      if (before === 0 || before + change === 0) this.bytes += buffer.byteLength * change;
      if (before + change === 0) this.buffers.delete(buffer);
      else this.buffers.set(buffer, before + change);
    }
  }

  private endStalled(patience: number, isEnough: () => boolean): void {
    const now = this.clock.elapsed();
    for (const [client, reader] of this.readers) {
      if (reader.releases.size === 0 || client.writableLength === 0) {
        reader.stalledSince = Infinity;
        continue;
      }
      const sent = reader.progress();
      reader.stalledSince = sent === reader.sent ? Math.min(reader.stalledSince, now) : now;
      reader.sent = sent;
      if (now - reader.stalledSince < patience) continue;
      this.forget(client);
      cutOff(client);
      if (isEnough()) return;
    }
  }
}

const buffersOf = (chunks: readonly Buffer[]) => new Set(chunks.map(({ buffer }) => buffer));
