import { Injectable } from '@nestjs/common';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { Settings } from '../settings.js';
import { Clock } from '../time/clock.js';

const MAX_BYTES = 64 * 1024 * 1024;
/** When room is short, a client that has read nothing for this long gives way. */
const PATIENCE_MS = 1_000;

interface Reader {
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
  bytes = 0;
  private readonly readers = new Map<Socket, Reader>();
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
  hold(socket: Socket, chunks: readonly Buffer[], overhead: number): () => void {
    if (socket.destroyed) return () => {};
    const { releases } = this.readers.get(socket) ?? this.watch(socket);
    const buffers = buffersOf(chunks);
    const release = () => {
      if (releases.delete(release)) this.count(buffers, overhead, -1);
    };
    releases.add(release);
    this.count(buffers, overhead, 1);
    return release;
  }

  /** Call it every second or so. */
  sweep(): void {
    this.endStalled(this.settings.http.stallTimeout, () => false);
    if (this.bytes > MAX_BYTES) this.makeRoom();
  }

  private watch(socket: Socket): Reader {
    const reader = { sent: NaN, stalledSince: Infinity, releases: new Set<() => void>() };
    this.readers.set(socket, reader);
    socket.once('close', () => this.forget(socket));
    return reader;
  }

  private forget(socket: Socket): void {
    for (const release of this.readers.get(socket)?.releases ?? []) release();
    this.readers.delete(socket);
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
    for (const [socket, reader] of this.readers) {
      if (reader.releases.size === 0 || socket.writableLength === 0) {
        reader.stalledSince = Infinity;
        continue;
      }
      const sent = progressOf(socket);
      reader.stalledSince = sent === reader.sent ? Math.min(reader.stalledSince, now) : now;
      reader.sent = sent;
      if (now - reader.stalledSince < patience) continue;
      this.forget(socket);
      // A reset also frees what the kernel holds for the client. Only plain TCP has one.
      if (socket instanceof TLSSocket || !socket.remoteAddress) socket.destroy();
      else socket.resetAndDestroy();
      if (isEnough()) return;
    }
  }
}

/** Moves whenever the kernel takes more. The stream counts a write only once all of it is taken, so ask the handle too. */
function progressOf(socket: Socket): number {
  const queued = (socket as { _handle?: { writeQueueSize?: number } })._handle?.writeQueueSize ?? 0;
  return socket.bytesWritten - socket.writableLength - queued;
}

const buffersOf = (chunks: readonly Buffer[]) => new Set(chunks.map(({ buffer }) => buffer));
