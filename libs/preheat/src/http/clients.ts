import { constants, type Http2Stream } from 'node:http2';
import { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';

/** Who reads an answer. Each stream of an HTTP/2 connection reads, and stalls, by itself. */
export type Client = Socket | Http2Stream;

/** Gives a number that moves whenever the client takes more. */
export function followProgress(client: Client): () => number {
  if (client instanceof Socket) return () => bytesTakenFrom(client);
  let drains = 0;
  client.on('drain', () => drains++);
  return () => drains;
}

/** The stream counts a write only once the kernel has all of it, so ask the handle too. */
function bytesTakenFrom(socket: Socket): number {
  const queued = (socket as { _handle?: { writeQueueSize?: number } })._handle?.writeQueueSize ?? 0;
  return socket.bytesWritten - socket.writableLength - queued;
}

export function cutOff(client: Client): void {
  if (!(client instanceof Socket)) client.close(constants.NGHTTP2_CANCEL);
  // A reset also frees what the kernel holds for the client. Only plain TCP has one.
  else if (!(client instanceof TLSSocket) && client.remoteAddress) client.resetAndDestroy();
  client.destroy();
}
